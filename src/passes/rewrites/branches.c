#include "passes/rewrites/branches.h"

#include "ops/compose.h"

Values only_valid_branch(Builder *b, Value *condition, const Graph *valid, bool is_then) {
    Values results = build_inline(b, valid, (Values){0}, (Attrs){0});
    Value **checked = COPY(b->arena, Value *, results.at, results.count);
    Value *wrong = reshape_ints(b, is_then ? Not(b, condition) : condition, (Ints){0});
    Value *beyond =
        OP(b, Gather, constant_floats(b, F32, INTS(2), (double[]){0, 1}), Mul(b, cast_to(b, wrong, I64), 2));
    Value *zero = Add(b, beyond, Sqrt(b, Neg(b, cast_to(b, wrong, F32))));
    for (int i = 0; i < results.count; i++) {
        DType dtype = dtype_of(checked[i]);
        if (!type_is_tensor(checked[i]->type) || !(is_float(dtype) || is_integer(dtype) || dtype == BOOL)) continue;
        checked[i] = APPLY(b, dtype == BOOL ? &op_Or : &op_Add, checked[i], cast_to(b, zero, dtype));
    }
    return (Values){checked, results.count};
}
