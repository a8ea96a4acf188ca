/* Writes ZIP archives of stored members, with ZIP64 records where they are needed. Nothing in them depends on the
 * time. */
#pragma once

#include "base/sink.h"
#include "codec/zip.h"

/* `(ZipWriter){sink}` starts an archive, which may follow other bytes in its file. */
typedef struct {
    Sink *sink;
    Sink *checksum;
    uint32_t crc;
    VEC(ZipMember) members;
} ZipWriter;

/* Writes a member's bytes. It is called twice, since the size and the checksum precede them: some readers, pnnx among
 * them, do not take data descriptors. */
typedef void MemberFn(Sink *sink, const void *state);

void zip_add(ZipWriter *zip, const char *name, MemberFn *write, const void *state);
/* Writes the directory. */
void zip_finish(ZipWriter *zip);

/* Whether an archive starts as those of this writer do, and those of Python and of pnnx do not. */
bool is_own_zip(Bytes archive);
