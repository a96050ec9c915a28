/* umad/writers.h: which programs have acted as master, in order. Two that take turns show up as a long list. */
#pragma once
#include "fabric/fabric.h"

typedef struct Writers Writers;

Writers *writers_new(Fab *fab); /* Becomes the model's observer, so free the model first. */
void writers_free(Writers *writers);
void writers_show(const Writers *writers, GString *output);
