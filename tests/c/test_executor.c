/* The executor's hooks, state and memory, on graphs in the text form. */
#include "eval/executor.h"
#include "ir/text_form.h"
#include "ops/ops.h"

#include <cmocka.h>

typedef struct {
    Context *cx;
    Executor *executor;
} Rig;

static Rig rig_for(Context *cx, const char *text) {
    Model *m = model_new(cx);
    parse_model(m, &(Scanner){.cx = cx, .start = text, .at = text}, find_op);
    assert_string_equal(cx->message, "");
    return (Rig){cx, executor_new(m, 1, 0)};
}

static const Tensor *vector(Rig r, Floats values) {
    Tensor t = tensor_from_floats(&r.cx->arena, F32, INTS(values.count), values.at);
    return COPY(&r.cx->arena, Tensor, &t, 1);
}

#define CALL(r, ...) execute((r).executor, (const Tensor *[]){__VA_ARGS__}, &(r).cx->arena)

static void assert_holds(Rig r, const Tensor *t, Floats values) {
    if (failed(r.cx)) fail_msg("%s", r.cx->message);
    assert_true(tensors_equal(&r.cx->arena, t, vector(r, values)));
}

static void state_is_kept_until_it_is_reset(Context *cx, void *unused) {
    (void)unused;
    Rig r = rig_for(cx, "graph(x: f32[2], state total: f32[2] = f32[2]{10,20}) {"
                        "  sum = Add(x, total) y = Neg(sum) return y, sum as total updates total }");
    const Tensor *x = vector(r, FLOATS(1, 2));
    advance_state(r.executor, CALL(r, x, NULL));
    assert_holds(r, CALL(r, x, NULL), FLOATS(-12, -24));
    assert_holds(r, CALL(r, x, NULL), FLOATS(-12, -24));
    reset_state(r.executor);
    assert_holds(r, CALL(r, x, NULL), FLOATS(-11, -22));
}

static void write_down(void *state, const Value *v, const Tensor *t) {
    Text *seen = state;
    text_add(seen, "%s=%g ", v->name, *tensor_floats(seen->arena, t));
}

static void the_hook_sees_each_value(Context *cx, void *unused) {
    (void)unused;
    Rig r = rig_for(cx, "graph(x: f32[1]) { a = Neg(x) b = Mul(a, x) return b }");
    Text seen = {.arena = &cx->arena};
    r.executor->watch = write_down;
    r.executor->watch_state = &seen;
    CALL(r, vector(r, FLOATS(3)));
    assert_string_equal(text_of(&seen), "x=3 a=-3 b=-9 ");
}

/* A view of the input, backwards. */
static void reverse(void *state, const Node *n, const Tensor *const *in, Tensor *out, Arena *keep) {
    (void)state;
    (void)n;
    *out = tensor_slice(keep, *in, 0, in[0]->sizes[0] - 1, in[0]->sizes[0], -1);
}

static void a_foreign_node_goes_to_the_callback_and_its_view_outlives_its_input(Context *cx, void *unused) {
    (void)unused;
    Rig r = rig_for(cx, "graph(x: f32[3]) { a = Neg(x) v: f32[3] = \"my::reverse\"(a)"
                        "  b = Mul(x, x) c = Add(b, x) y = Add(v, c) return y }");
    assert_null(CALL(r, vector(r, FLOATS(1, 2, 3))));
    assert_true(forgive(cx, NODE_ERRORS));
    assert_non_null(strstr(cx->message, "my.reverse"));
    r.executor->run_foreign = reverse;
    assert_holds(r, CALL(r, vector(r, FLOATS(1, 2, 3))), FLOATS(-1, 4, 11));
}

static void assert_refused(Rig r, const Tensor *out, const char *words) {
    assert_null(out);
    assert_int_equal(r.cx->status, BAD_USAGE);
    assert_true(forgive(r.cx, STATUS_BIT(BAD_USAGE)));
    assert_non_null(strstr(r.cx->message, words));
}

static void inputs_are_checked_against_ranges_shared_sizes_and_guards(Context *cx, void *unused) {
    (void)unused;
    Rig r = rig_for(cx, "symbol n in 1..3 guard n - 2 != 0 graph(x: f32[n], y: f32[2*n]) { return x, y }");
    const Tensor *one = vector(r, FLOATS(1)), *two = vector(r, FLOATS(1, 2)), *four = vector(r, FLOATS(1, 2, 3, 4));
    assert_non_null(CALL(r, one, two));
    assert_refused(r, CALL(r, one, four), "'y'");
    assert_refused(r, CALL(r, four, vector(r, FLOATS(1, 2, 3, 4, 5, 6, 7, 8))), "'x'");
    assert_refused(r, CALL(r, two, four), "n - 2 != 0");
    assert_refused(r, CALL(r, one, NULL), "input 'y' is missing");
}

typedef struct {
    void (*run)(Context *cx, void *unused);
} Test;

static void in_a_context(void **state) {
    Context *cx = context_new();
    assert_int_equal(guard(cx, ((const Test *)*state)->run, NULL), STATUS_OK);
    context_free(cx);
}

#define TEST(function)                                                                                                 \
    {                                                                                                                  \
        .name = #function, .test_func = in_a_context, .initial_state = &(Test) { function }                            \
    }

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(state_is_kept_until_it_is_reset),
        TEST(the_hook_sees_each_value),
        TEST(a_foreign_node_goes_to_the_callback_and_its_view_outlives_its_input),
        TEST(inputs_are_checked_against_ranges_shared_sizes_and_guards),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
