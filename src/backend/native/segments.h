/* Long straight code on many lanes may be cut into segments, each a loop over a few vectors. A
 * segment is then fetched once for all of them, and the processor overlaps their chains of
 * dependent steps. The price is that each value which passes between segments goes through memory.
 */
#ifndef AG_BACKEND_NATIVE_SEGMENTS_H
#define AG_BACKEND_NATIVE_SEGMENTS_H

#include "ir/program.h"

enum { AG_SEGMENT_INSTRUCTIONS = 100, AG_SEGMENT_VECTORS = 4 };

/* Whether to cut a program. If so, `*p` may become a copy in a better order; without memory, NULL.
 */
bool ag_prepare_segments(const ag_program **p, ag_bump_allocator memory);

#endif
