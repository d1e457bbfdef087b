/* Tells by a file's contents which tool wrote it, and what to do with one that we do not read. */
#pragma once

#include "base/error.h"
#include "model/file_format.h"

enum other_format {
    OTHER_NONE,
    OTHER_NSYS_REP,
    OTHER_PACKED_DATABASE,
    OTHER_ARCHIVE,
    OTHER_JOINED_JSON,
    OTHER_NSIGHT_COMPUTE,
    OTHER_NVPROF,
    OTHER_ROCPROF,
    OTHER_XPLANE,
    OTHER_PERFETTO,
    OTHER_OWN_EXPORT,
    OTHER_CHROME_TRACE,
    OTHER_DATABASE,
    OTHER_PRESENTMON,
    OTHER_SMI_PMON,
    OTHER_SMI_TABLE,
    OTHER_SMI_WITHOUT_HEADER,
    OTHER_MANGOHUD_SUMMARY,
    OTHER_FORMAT_COUNT,
};

/* What is not known, or cannot be read, is taken for a recording, whose reader will say why not. */
struct recognition {
    enum format format;
    enum other_format other;
};

struct recognition recognise(const char *path);

/* By the name of a row in a file of Chrome's trace format. */
enum other_format other_format_of_row(const char *name);

/* Gives false. */
bool other_format_refuse(enum other_format other, const char *path, struct error *error);
