/* Joins the Crops that divide a blob between them, as those of a query, a key and a value do. */
#include "write/ncnn/plan.h"

#include <stdlib.h>

typedef VEC(Layer *) Crops;

static int by_start(const void *a, const void *b) {
    int64_t first = (*(Layer *const *)a)->cut.start, second = (*(Layer *const *)b)->cut.start;
    return (first > second) - (first < second);
}

static bool divide_their_input(const Crops *crops) {
    const Layer *first = crops->at[0];
    const Shape *shape = &first->in.at[0]->shape;
    int64_t end = 0;
    for (int64_t i = 0; i < crops->count; i++) {
        const Layer *l = crops->at[i];
        if (l->cut.axis != first->cut.axis || l->cut.start != end || l->exact != first->exact) return false;
        end += l->cut.count;
    }
    return dim_is(shape->at[shape->batched + first->cut.axis], end);
}

/* `slice` is the first of them to run, and takes over all their outputs. */
static void make_slice(Plan *p, Layer *slice, const Crops *crops) {
    int64_t *sizes = NEW(p->arena, int64_t, crops->count);
    Blob **parts = NEW(p->arena, Blob *, crops->count);
    for (int64_t i = 0; i < crops->count; i++) {
        sizes[i] = crops->at[i]->cut.count;
        parts[i] = crops->at[i]->out.at[0];
        parts[i]->layer = slice;
        crops->at[i]->out.count = 0;
    }
    for (int64_t i = 0; i < crops->count; i++) PUSH(p->arena, slice->out, parts[i]);
    slice->type = "Slice";
    slice->parameters = (Text){.arena = p->arena};
    set_array(slice, 0, (Ints){sizes, crops->count});
    set_parameters(slice, "1=%d", slice->cut.axis);
}

int64_t join_crops(Plan *p, Layer **layers, int64_t count) {
    Map by_input = {.arena = p->arena};
    for (int64_t i = 0; i < count; i++) {
        if (!layers[i]->cut.count) continue;
        void **crops = map_slot_int(&by_input, (uintptr_t)layers[i]->in.at[0]);
        if (!*crops) *crops = NEW(p->arena, Crops, 1);
        PUSH(p->arena, *(Crops *)*crops, layers[i]);
    }
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        Layer *l = layers[i];
        Crops *crops = l->cut.count ? map_get_int(&by_input, (uintptr_t)l->in.at[0]) : NULL;
        if (crops && crops->count > 1) {
            qsort((void *)crops->at, (size_t)crops->count, sizeof *crops->at, by_start);
            if (divide_their_input(crops)) make_slice(p, l, crops);
            crops->count = 0;
        }
        if (l->out.count) layers[kept++] = l;
    }
    return kept;
}
