/* The release, as `0.1.0`. */
#pragma once

extern const char VERSION_TEXT[];
