# shellcheck shell=bash
# Completion for qsmctl. The commands and their options come from its --help, so they are those of the installed build.

_qsmctl() {
    local current=${COMP_WORDS[COMP_CWORD]} help usage command word typed='' previous='' words=()
    help=$("$1" --help 2>/dev/null) || return

    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word = [-=]* || $previous =~ ^(--socket|--timeout|=)$ ]] || typed+="$word "
        previous=$word
    done
    [[ $previous =~ ^(--socket|--timeout|=)$ ]] && return

    while read -r usage; do
        [[ $usage =~ ^([a-z][a-z-]*( |$))+ ]] || continue
        command="${BASH_REMATCH[0]% } "
        if [[ $current = -* && $typed = "$command"* ]]; then
            mapfile -t -O ${#words[@]} words < <(grep -oP '(?<=\[)-[\w-]+' <<<"$usage")
        elif [[ $command = "$typed"?* ]]; then
            word=${command#"$typed"}
            words+=("${word%% *}")
        fi
    done < <(sed -n '/^Examples:/q; /^  qsmctl /d; /^  [a-z]/p' <<<"$help")
    [[ $current = -* ]] && mapfile -t -O ${#words[@]} words < <(grep -oP '^  (-\w, )?\K--[\w-]+' <<<"$help")
    mapfile -t COMPREPLY < <(compgen -W "${words[*]}" -- "$current" | sort -u)
}

complete -o default -F _qsmctl qsmctl
