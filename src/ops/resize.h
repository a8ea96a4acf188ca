/* What a Resize node does, with its attributes and its constant inputs resolved. */
#pragma once

#include "ir/build.h"

enum { RESIZE_X, RESIZE_ROI, RESIZE_SCALES, RESIZE_SIZES };

typedef enum { RESIZE_NEAREST, RESIZE_LINEAR, RESIZE_CUBIC } ResizeMode;
typedef enum { ROUND_PREFER_FLOOR, ROUND_PREFER_CEIL, ROUND_FLOOR, ROUND_CEIL } ResizeRounding;
typedef enum { ASPECT_STRETCH, ASPECT_NOT_LARGER, ASPECT_NOT_SMALLER } ResizeAspect;

/* Where an output position lies in the input. */
typedef enum {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    TF_CROP_AND_RESIZE,
    TF_HALF_PIXEL_FOR_NN,
} ResizeCoordinates;

typedef struct {
    bool changes; /* false where the axis is proved to be left alone */
    int entry;    /* in `scales` or `sizes`; -1 where they leave the axis out */
    Dim in, out;  /* `out` may be unknown */
    double scale; /* 0 where it is not known. Where scales are given, it may differ from `out / in` */
} ResizeAxis;

typedef struct {
    ResizeMode mode;
    ResizeRounding rounding;
    ResizeCoordinates coordinates;
    ResizeAspect aspect;
    bool antialias, exclude_outside;
    bool by_sizes; /* else by scales */
    int entries;   /* how many of those there are */
    int rank;
    ResizeAxis at[MAX_RANK];
} Resizing;

/* The rank of the node's first input is known. */
Resizing resizing_of(Arena *scratch, const Node *n);

/* For asymmetric positions that are rounded down: whether a kernel that multiplies by a step takes the same inputs as
 * Resize, which divides by a scale. */
bool nearest_is_certain(const ResizeAxis *a, bool by_sizes);

/* The op's decomposition: gathers and weighted sums, one axis at a time. */
Value *resize_by_gathers(Builder *b, Node *n);
