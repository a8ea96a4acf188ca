/* What a graph answers about itself: its attributes by name, and its count of nodes. */
#include "op_rig.h"

#include "ir/edit.h"

static void in_context(void (*work)(Context *cx, void *state)) {
    Context *cx = context_new();
    Status status = guard(cx, work, NULL);
    context_free(cx);
    assert_int_equal(status, STATUS_OK);
}

static void ask_for_attributes(Context *cx, void *state) {
    (void)state;
    const Model *m = parse_case(cx, "x: f32[2,3]", "y = Shape(x, start=1)");
    const Node *shape = m->graph->results->prev;
    assert_int_equal(attr_int(shape, "start"), 1);
    assert_int_equal(attr_if_any(shape, "start")->i, 1);
    assert_false(has_attr(shape, "end"));
    assert_int_equal(attr_if_any(shape, "axis")->kind, ATTR_NONE);
    assert_false(failed(cx));

    assert_int_equal(attr_int(shape, "strat"), 0);
    assert_non_null(strstr(cx->message, "'strat'"));
    assert_true(forgive(cx, STATUS_BIT(INTERNAL)));
}

static void a_misspelt_attribute_is_an_internal_error(void **state) {
    (void)state;
    in_context(ask_for_attributes);
}

static void erase_and_roll_back(Context *cx, void *state) {
    (void)state;
    Model *m = parse_case(cx, "c: bool[], x: f32[2]",
                          "y = Neg(x) unused = If(c, then_branch=graph() { a = Abs(x) return a }, "
                          "else_branch=graph() { return x })");
    assert_int_equal(m->placed_nodes, 3);
    Mark mark = edit_begin(m);
    node_erase(m->graph->results->prev);
    assert_int_equal(m->placed_nodes, 1);
    edit_rollback(m, mark);
    assert_int_equal(m->placed_nodes, 3);
}

static void the_count_of_nodes_follows_the_journal(void **state) {
    (void)state;
    in_context(erase_and_roll_back);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_misspelt_attribute_is_an_internal_error),
                                       cmocka_unit_test(the_count_of_nodes_follows_the_journal)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
