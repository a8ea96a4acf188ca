/* Non-maximum suppression, and the end of TensorFlow's detectors. Their results have fixed sizes, and end with zeros.
 */
#include "read/tflite/translate.h"

#include <math.h>

static Value *filled_up(Builder *b, Value *x, Value *size) {
    return pad_along(b, x, 0, scalar_int(b, I64, 0), Sub(b, size, size_value(b, x, 0)), 0);
}

static Value *scalar_input(Builder *b, Operator *o, int index) { return reshape_ints(b, input(o, index), (Ints){0}); }

static Value *suppress(Builder *b, Operator *o) {
    enum { BOXES, SCORES, MOST, OVERLAP, LEAST, SIGMA };
    double sigma = 0;
    bool has_scores = optional_input(o, SIGMA) != NULL;
    if (has_scores && (!known_float(b->arena, input(o, SIGMA), &sigma) || sigma != 0))
        return refuse(b, "it lowers scores softly; export the model with a sigma of 0");
    Value *most = cast_to(b, scalar_input(b, o, MOST), I64), *scores = input(o, SCORES);
    Value *rows = OP(b, NonMaxSuppression, Unsqueeze(b, input(o, BOXES), INTS(0)), Unsqueeze(b, scores, INTS(0, 1)),
                     most, scalar_input(b, o, OVERLAP), scalar_input(b, o, LEAST));
    Value *kept = select_index(b, rows, 1, 2);
    if (has_scores) o->results[1] = filled_up(b, OP(b, Gather, scores, kept), most);
    o->results[1 + has_scores] = cast_to(b, size_value(b, kept, 0), I32);
    return cast_to(b, filled_up(b, kept, most), I32);
}

static double setting(const Operator *o, const char *key, double otherwise) {
    double value;
    return flex_number(custom_options(o), key, &value) ? value : otherwise;
}

static int64_t count_setting(Builder *b, const Operator *o, const char *key, double otherwise) {
    double value = setting(o, key, otherwise);
    if (value >= 1 && value <= INT32_MAX) return (int64_t)value;
    invalid_node(b, format(b->arena, "its option '%s' has to be a positive number", key));
    return 1;
}

/* From offsets to the anchors' centres and sizes, to top, left, bottom and right. */
static Value *decoded_boxes(Builder *b, Operator *o) {
    double scales[] = {setting(o, "y_scale", 0), setting(o, "x_scale", 0), setting(o, "h_scale", 0),
                       setting(o, "w_scale", 0)};
    Value *offsets =
        Div(b, slice_ints(b, ranked_input(o, 0, 3, 3), 2, 0, 4, 1), constant_floats(b, F32, INTS(4), scales));
    Value *anchors = ranked_input(o, 2, 2, 2), *sizes = slice_ints(b, anchors, 1, 2, 4, 1);
    Value *centres = Add(b, Mul(b, slice_ints(b, offsets, 2, 0, 2, 1), sizes), slice_ints(b, anchors, 1, 0, 2, 1));
    Value *halves = Mul(b, Exp(b, slice_ints(b, offsets, 2, 2, 4, 1)), Mul(b, sizes, 0.5));
    return concat(b, VALUES(Sub(b, centres, halves), Add(b, centres, halves)), 2);
}

/* The regular way suppresses within each class. The fast one gives each box its best class, and suppresses across all.
 */
static Value *post_process(Builder *b, Operator *o) {
    bool by_class = setting(o, "use_regular_nms", 0) != 0;
    int64_t most = count_setting(b, o, "max_detections", 0), classes = count_setting(b, o, "num_classes", 0);
    if (count_setting(b, o, "max_classes_per_detection", 1) > 1)
        return refuse(b, "it gives several classes for a box; export the model with one");
    Value *boxes = decoded_boxes(b, o),
          *all = swap_axes(b, slice_ints(b, ranked_input(o, 1, 3, 3), 2, -classes, INT64_MAX, 1), 1, 2);
    Value *scores = by_class ? all : reduce_axes(b, &op_ReduceMax, all, INTS(1), true);
    float least = (float)setting(o, "nms_score_threshold", 0); /* A score that equals it counts. */
    Value *rows =
        OP(b, NonMaxSuppression, boxes, scores, by_class ? count_setting(b, o, "detections_per_class", 100) : most,
           setting(o, "nms_iou_threshold", 0), least ? nextafterf(least, -INFINITY) : -0x1p-100);
    Value *count = Min(b, size_value(b, rows, 0), most), *size = scalar_int(b, I64, most);
    Values best = OUTPUTS(b, 2, TopK, OP(b, GatherND, scores, rows), SIZES(b, count));
    rows = OP(b, Gather, rows, best.at[1]);
    Value *kept = select_index(b, rows, 1, 2);
    Value *labels = by_class ? select_index(b, rows, 1, 1)
                             : OP(b, Gather, reshape_ints(b, OP(b, ArgMax, all, ATTR("axis", 1)), INTS(-1)), kept);
    o->results[1] = reshape_ints(b, filled_up(b, cast_to(b, labels, F32), size), INTS(1, most));
    o->results[2] = reshape_ints(b, filled_up(b, best.at[0], size), INTS(1, most));
    o->results[3] = cast_to(b, SIZES(b, count), F32);
    return reshape_ints(b, filled_up(b, OP(b, Gather, Squeeze(b, boxes, INTS(0)), kept), size), INTS(1, most, 4));
}

const Translation detection_translations[] = {
    {.name = "NON_MAX_SUPPRESSION_V4", .build = suppress},
    {.name = "NON_MAX_SUPPRESSION_V5", .build = suppress},
    {.name = "TFLite_Detection_PostProcess", .build = post_process},
    {0},
};
