# cmake -P: fills TEMPLATE with the entries of PROGRAM's --help, so that a page cannot fall behind, and writes PAGE.gz.
execute_process(COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C ${PROGRAM} --help OUTPUT_VARIABLE help
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "\nExamples:\n(  [^\n]*\n)*" "\n" entries "${help}")
string(REGEX MATCH "\nExamples:\n(  [^\n]*\n)*" examples "${help}")
string(REGEX REPLACE "^Usage:\n?[^\n]*" "" entries "${entries}")
string(REGEX REPLACE "\n[^ \n][^\n]*" "" entries "${entries}")
# What an entry means follows it on the next line, after a gap, or after a long flag's placeholder.
string(REGEX REPLACE "\n  ([^ \n][^\n]*)\n      ([A-Z])" "\n  \\1\t\\2" entries "${entries}")
string(REGEX REPLACE "([^ \n])  +" "\\1\t" entries "${entries}")
string(REGEX REPLACE "(\n +-[^\t\n]*[A-Z.]) ([A-Z][a-z][^\t\n]*\n)" "\\1\t\\2" entries "${entries}")
string(REGEX REPLACE "\n +([^\t\n]+)\t" "\n.TP\n\\\\fB\\1\\\\fR\n" entries "${entries}")
string(REGEX REPLACE "\n[\n ]+" "\n" entries "${entries}")
string(REGEX REPLACE "\nExamples:\n" ".SH EXAMPLES\n.nf\n" examples "${examples}")
string(REPLACE "-" "\\-" HELP "${entries}${examples}.fi")
string(STRIP "${HELP}" HELP)
configure_file(${TEMPLATE} ${PAGE} @ONLY)
execute_process(COMMAND gzip -9nf ${PAGE} COMMAND_ERROR_IS_FATAL ANY)
