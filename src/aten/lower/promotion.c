/* PyTorch's type promotion. */
#include "aten/lower/call.h"

static bool is_half(DType t) { return t == F16 || t == BF16; }

DType dtype_complex(DType part) { return part == F64 ? C128 : part == F16 ? C32 : is_float(part) ? C64 : part; }

DType promote_types(DType a, DType b) {
    if (!a || !b || a == b) return a ? a : b;
    if (is_complex(a) || is_complex(b)) return dtype_complex(promote_types(dtype_real(a), dtype_real(b)));
    if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
    if (a == BOOL || b == BOOL) return a == BOOL ? b : a;
    if (dtype_holds(a, b) || dtype_holds(b, a)) return dtype_holds(a, b) ? a : b;
    if (is_float(a)) return F32;
    int bits = (int)max_int(dtype_bits(a), dtype_bits(b));
    return bits <= 8 ? I16 : bits <= 16 ? I32 : I64;
}

/* The lesser class of operands counts only where it is of a higher kind: bool, integer, float, complex. */
static DType combine(DType greater, DType lesser) {
    if (is_complex(greater)) return greater;
    if (is_complex(lesser)) return is_float(greater) ? dtype_complex(greater) : lesser;
    if (is_float(greater)) return greater;
    if (greater == BOOL || is_float(lesser)) return promote_types(greater, lesser);
    return greater ? greater : lesser;
}

DType argument_dtype(const Argument *a) {
    if (a->value) return dtype_of(a->value);
    return a->literal.kind == ATTR_BOOL    ? BOOL
           : a->literal.kind == ATTR_INT   ? I64
           : a->literal.kind == ATTR_FLOAT ? F64
                                           : NO_DTYPE;
}

bool is_operand(const Argument *a) {
    return !a->parameter || a->parameter->kind == TAKES_TENSOR || a->parameter->kind == TAKES_SCALAR;
}

typedef struct {
    DType with_axes, without_axes, numbers, first_tensor;
} Classes;

static void classify(Classes *classes, const Argument *a) {
    for (int i = 0; i < a->item_count; i++) classify(classes, &a->items[i]);
    bool is_tensor = a->value && !a->is_number;
    DType *class = !is_tensor ? &classes->numbers : rank_of(a->value) ? &classes->with_axes : &classes->without_axes;
    *class = promote_types(*class, argument_dtype(a));
    if (is_tensor && !classes->first_tensor) classes->first_tensor = dtype_of(a->value);
}

static bool loses_a_number(const Call *c) {
    for (int i = 0; i < c->argument_count; i++) {
        const Argument *a = &c->arguments[i];
        double x = a->literal.kind == ATTR_FLOAT ? a->literal.f
                   : a->literal.kind == ATTR_INT ? (double)a->literal.i
                                                 : 0;
        if (is_operand(a) && ((a->value && a->is_number) || round_to_dtype(c->promoted, x) != x)) return true;
    }
    return false;
}

static bool asks(const Call *c, unsigned flag) { return (c->row->flags & flag) == flag; }

void choose_dtype(Call *c) {
    Classes classes = {0};
    for (int i = 0; i < c->argument_count; i++)
        if (c->arguments[i].given && is_operand(&c->arguments[i])) classify(&classes, &c->arguments[i]);
    /* Only the record shows that the source ran with another default dtype than f32. */
    DType recorded = dtype_real(result_dtype(c, F32)), usual = is_float(recorded) ? recorded : F32;
    DType numbers = is_complex(classes.numbers) ? dtype_complex(usual)
                    : is_float(classes.numbers) ? usual
                                                : classes.numbers;
    DType dtype = combine(classes.with_axes, combine(classes.without_axes, numbers));
    if (!asks(c, PROMOTES) && classes.first_tensor) dtype = classes.first_tensor;
    if (asks(c, TO_FLOAT) && !is_float(dtype_real(dtype))) dtype = usual;
    c->dtype = c->promoted = c->part == WHOLE_NUMBERS ? dtype : dtype_real(dtype);
    if (asks(c, BOOL_AS_INT) && dtype == BOOL) c->dtype = I32;
    if (asks(c, PROMOTES) && is_half(dtype) && (asks(c, IN_F32) || (!asks(c, NEVER_WIDENS) && loses_a_number(c))))
        c->dtype = F32;
}
