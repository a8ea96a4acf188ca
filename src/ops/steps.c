#include "ops/steps.h"

#include "ops/compose.h"

static Values scan_steps(Builder *b, const Steps *s) {
    Builder body = builder_for_body(b);
    Value *in[MAX_STEP_VALUES], *out[MAX_STEP_VALUES];
    int64_t directions[MAX_STEP_VALUES];
    int states = s->states.count;
    for (int i = 0; i < states + s->sequences.count; i++) {
        int sliced = i >= states;
        const Type *t = (sliced ? s->sequences.at[i - states] : s->states.at[i])->type;
        in[i] = graph_add_input(body.graph, tensor_type(t->dtype, t->rank - sliced, t->dims + sliced), NULL);
    }
    for (int i = 0; i < MAX_STEP_VALUES; i++) directions[i] = 1;
    s->step(&body, s->state, in, out);
    if (!failed(b->cx)) graph_set_outputs(body.graph, (Values){out, states + s->results});
    Attr reversed[] = {ATTR("scan_input_directions", ((Ints){directions, s->sequences.count})),
                       ATTR("scan_output_directions", ((Ints){directions, s->results}))};
    return OUTPUTS(b, states + s->results, Scan, s->states, s->sequences, ATTR("body", body.graph),
                   ATTR("num_scan_inputs", s->sequences.count), ((Attrs){reversed, s->backward ? 2 : 0}));
}

/* Without any step, one is still built, on zeros, for the shapes of its results. */
static Value *slice_for_step(Builder *b, Value *sequence, int64_t step) {
    if (size_at(sequence, 0)) return select_index(b, sequence, 0, step);
    return filled(b, dtype_of(sequence), sizes_value(b, sequence, 1, MAX_RANK), 0);
}

static Values unroll_steps(Builder *b, const Steps *s, int count) {
    int states = s->states.count, built = (int)max_int(count, 1);
    Value *in[MAX_STEP_VALUES], *out[MAX_STEP_VALUES];
    Value **results = NEW(b->arena, Value *, (int64_t)s->results * built),
          **all = NEW(b->arena, Value *, MAX_STEP_VALUES);
    for (int i = 0; i < states; i++) in[i] = s->states.at[i];
    for (int64_t done = 0; done < built; done++) {
        int64_t step = s->backward ? built - 1 - done : done;
        for (int i = 0; i < s->sequences.count; i++) in[states + i] = slice_for_step(b, s->sequences.at[i], step);
        s->step(b, s->state, in, out);
        for (int i = 0; count && i < states; i++) in[i] = out[i];
        for (int64_t i = 0; i < s->results; i++) results[i * built + step] = out[states + i];
    }
    for (int i = 0; i < states; i++) all[i] = in[i];
    for (int64_t i = 0; i < s->results; i++)
        all[states + i] = slice_ints(b, stack(b, (Values){results + i * built, built}, 0), 0, 0, count, 1);
    return (Values){all, states + s->results};
}

/* While a decomposition is evaluated each step folds as it is built, so there is no graph to grow. */
Values build_steps(Builder *b, const Steps *steps) {
    int64_t count = failed(b->cx) ? 0 : size_at(steps->sequences.at[0], 0);
    bool unrolls = count >= 0 && count <= (b->folding == FOLD_EVERYTHING ? INT32_MAX : 1);
    return unrolls ? unroll_steps(b, steps, (int)count) : scan_steps(b, steps);
}
