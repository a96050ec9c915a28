/* Takes the place of the transport's table of MAD classes. The new class comes first, so that no other keeps its place.
 */
#define mad_class_at shipped_class_at
#include "transport/classes.c" // NOLINT(bugprone-suspicious-include): its rows are to be reused.
#undef mad_class_at

const MadClass *mad_class_at(unsigned index)
{
    static const MadClass added = {UMAD_CLASS_CONG_MGMT, 2, 0, METHOD(UMAD_METHOD_TRAP), "added-receive", 20};

    return index ? shipped_class_at(index - 1) : &added;
}
