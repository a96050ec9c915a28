#include "command/request.h"

/* protobuf-c frees a message with free(), which suits GLib's allocations too. */
Pb__Request *request_new(const char *verb)
{
    Pb__Request *request = g_new(Pb__Request, 1);

    pb__request__init(request);
    request->verb = g_strdup(verb);
    return request;
}

void request_add_operand(Pb__Request *request, const char *operand)
{
    request->operands = g_renew(char *, request->operands, request->n_operands + 1);
    request->operands[request->n_operands++] = g_strdup(operand);
}

void request_add(Pb__Request *request, const char *name, const char *text, GBytes *data)
{
    Pb__Request__Argument *argument = g_new(Pb__Request__Argument, 1);

    pb__request__argument__init(argument);
    argument->name = g_strdup(name);
    argument->text = g_strdup(text);
    if (data)
        argument->data.data = g_bytes_unref_to_data(g_bytes_ref(data), &argument->data.len);
    request->arguments = g_renew(Pb__Request__Argument *, request->arguments, request->n_arguments + 1);
    request->arguments[request->n_arguments++] = argument;
}

static const Pb__Request__Argument *find(const Pb__Request *request, const char *name)
{
    for (size_t i = 0; i < request->n_arguments; i++)
        if (g_str_equal(request->arguments[i]->name, name))
            return request->arguments[i];
    return NULL;
}

const char *request_text(const Pb__Request *request, const char *name)
{
    const Pb__Request__Argument *argument = find(request, name);

    return argument ? argument->text : NULL;
}

GBytes *request_data(const Pb__Request *request, const char *name)
{
    const Pb__Request__Argument *argument = find(request, name);

    return argument ? g_bytes_new(argument->data.data, argument->data.len) : NULL;
}
