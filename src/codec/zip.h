/* Reads ZIP archives by their central directory: stored and deflated members, and ZIP64. */
#pragma once

#include "base/mapping.h"
#include "codec/deflate.h"

typedef struct {
    const char *name; /* with forward slashes */
    uint64_t size;
    /* Set once it has been read or viewed. `file` is null where the bytes were inflated into memory. */
    Bytes bytes;
    const Mapping *file;

    /* The rest is the codec's. */
    uint64_t header_offset, stored_size;
    uint32_t crc;
    unsigned method, flags;
} ZipMember;

typedef struct {
    Context *cx;
    ZipMember *members; /* in the directory's order */
    int64_t count;

    /* The rest is the codec's. */
    const Mapping *file;
    Bytes bytes;
    bool nested;
    uint64_t unclaimed;
    Map by_name;
    VEC(const ZipMember *) unchecked;
} Zip;

/* Whether the bytes start as an archive does. */
bool is_zip(Bytes bytes);

/* Lives as long as the context. After an error it has no members. */
Zip *zip_open(Context *cx, const Mapping *file);
/* An archive that is a member of another. The outer checksum covers it, and is checked as a view's is. */
Zip *zip_open_member(Zip *outer, ZipMember *member);

/* Null where there is none. */
ZipMember *zip_find(const Zip *zip, const char *name);

/* A member's bytes, with their checksum verified; empty after an error. A checksum of 0 counts as not computed. */
Bytes zip_read(Zip *zip, ZipMember *member);
/* The same without touching a stored member's pages: its checksum waits for `zip_check_views`. */
Bytes zip_view(Zip *zip, ZipMember *member);
/* Starts to verify what has been viewed since the last call: on another thread, unless it is little. */
void zip_check_views(Zip *zip);
