#include "transport/classes.h"

#include <glib.h>
#include <infiniband/umad_sa.h>

#define METHOD(method) (1U << (method))
#define GET_AND_SET (METHOD(UMAD_METHOD_GET) | METHOD(UMAD_METHOD_SET))

/* A restart in place keeps a class open if its version and methods are unchanged. */
static const MadClass classes[] = {
    /* SMInfo comes this way, and must not wait. */
    {UMAD_CLASS_SUBN_LID_ROUTED, 1, 0, GET_AND_SET | METHOD(UMAD_METHOD_TRAP), "smp-receive", 2},
    /* All that comes here waits for the thread that keeps the reader away. */
    {UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, UMAD_RMPP_VERSION,
     GET_AND_SET | METHOD(UMAD_SA_METHOD_GET_TABLE) | METHOD(UMAD_SA_METHOD_GET_MULTI) | METHOD(UMAD_SA_METHOD_DELETE),
     "sa-receive", 20},
};

G_STATIC_ASSERT(G_N_ELEMENTS(classes) <= MAD_MAX_CLASSES);

const MadClass *mad_class_at(unsigned index)
{
    return index < G_N_ELEMENTS(classes) ? &classes[index] : NULL;
}
