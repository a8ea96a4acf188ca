/* Complex values while a graph is lowered.
 *
 * One is the output of a node that is never placed, whose inputs are its pairs, its real part and its imaginary part.
 * Each is built from the others, and floats until something uses it, so a chain of calls that work on parts is never
 * interleaved on the way. */
#include "aten/lower/call.h"

enum { PAIRS, REAL, IMAGINARY };

static const Op COMPLEX = {.name = "complex.default", .domain = "aten"};

static Value *complex_value(Builder *b, Value *pairs, Value *real, Value *imaginary) {
    if (!is_float(dtype_of(real)))
        refuse(b, "a complex number cannot have parts of type %s", dtype_name(dtype_of(real)));
    if (failed(b->cx)) return b->model->poison;
    Value *z = node_new(b->graph, &COMPLEX, VALUES(pairs, real, imaginary), (Attrs){0}, 1, b->origin)->out[0];
    value_set_type(b->model, z, tensor_type(dtype_complex(dtype_of(real)), rank_of(real), real->type->dims));
    return z;
}

static Value *broadcast_with(Builder *b, Value *x, Value *other) {
    Value *wide = Expand(b, x, shape_value(b, other));
    return types_equal(wide->type, x->type) ? x : wide;
}

Value *complex_from_parts(Builder *b, Value *real, Value *imaginary) {
    Value *wide = broadcast_with(b, real, imaginary);
    imaginary = broadcast_with(b, imaginary, real);
    return complex_value(b, stack(b, VALUES(wide, imaginary), -1), wide, imaginary);
}

Value *complex_from_pairs(Builder *b, Value *pairs) {
    return complex_value(b, pairs, select_index(b, pairs, -1, 0), select_index(b, pairs, -1, 1));
}

static Value *form_of(Builder *b, const Value *z, int form) {
    const Node *n = producer(z, &COMPLEX);
    return n ? n->in[form]
             : refuse(b, "it is not supported on complex numbers; work on the parts, from torch.view_as_real");
}

Value *real_part(Builder *b, Value *z) { return is_complex(dtype_of(z)) ? form_of(b, z, REAL) : z; }

Value *imaginary_part(Builder *b, Value *z) {
    return is_complex(dtype_of(z)) ? form_of(b, z, IMAGINARY) : filled_like(b, z, 0);
}

Value *complex_pairs(Builder *b, Value *z) {
    return is_complex(dtype_of(z)) ? form_of(b, z, PAIRS) : stack(b, VALUES(z, imaginary_part(b, z)), -1);
}

Value *convert_to(Builder *b, Value *x, DType dtype) {
    if (dtype_of(x) == dtype) return x;
    Value *real = cast_to(b, real_part(b, x), dtype_real(dtype));
    if (is_complex(dtype)) return complex_from_parts(b, real, cast_to(b, imaginary_part(b, x), dtype_real(dtype)));
    return dtype == BOOL && is_complex(dtype_of(x)) ? Or(b, real, cast_to(b, imaginary_part(b, x), BOOL)) : real;
}

Value *complex_multiply(Builder *b, Value *x, Value *y) {
    if (!is_complex(dtype_of(x))) return is_complex(dtype_of(y)) ? complex_multiply(b, y, x) : Mul(b, x, y);
    Value *p = real_part(b, x), *q = imaginary_part(b, x);
    if (!is_complex(dtype_of(y))) return complex_from_parts(b, Mul(b, p, y), Mul(b, q, y));
    Value *r = real_part(b, y), *s = imaginary_part(b, y);
    return complex_from_parts(b, Sub(b, Mul(b, p, r), Mul(b, q, s)), Add(b, Mul(b, p, s), Mul(b, q, r)));
}

Value *complex_conjugate(Builder *b, Value *z) {
    return is_complex(dtype_of(z)) ? complex_from_parts(b, real_part(b, z), Neg(b, imaginary_part(b, z))) : z;
}

Value *constant_value(Builder *b, const Tensor *t, const char *name) {
    if (!is_complex(t->dtype)) return constant_new(b->model, t, name);
    if (t->rank == MAX_RANK) return refuse(b, "a complex tensor has more than %d axes", MAX_RANK - 1);
    Tensor pairs = tensor_pairs(t);
    return complex_from_pairs(b, constant_new(b->model, &pairs, name));
}
