/* Ops that have a signature alone. */
#include "ops/ops.h"

DEFINE_OP(ArgMax, "(data: T) {axis: int = 0, keepdims: int = 1, select_last_index: int = 0} -> i64");
DEFINE_OP(ArgMin, "(data: T) {axis: int = 0, keepdims: int = 1, select_last_index: int = 0} -> i64");
DEFINE_OP(Bernoulli, "(input: T1) {dtype?: dtype, seed?: float} -> any");
DEFINE_OP(BlackmanWindow, "(size: T1) {output_datatype?: dtype, periodic: int = 1} -> any");
DEFINE_OP(Compress, "(input: T, condition: bool) {axis?: int} -> T");
DEFINE_OP(ConcatFromSequence, "(input_sequence: seq any) {axis: int, new_axis: int = 0} -> any");
DEFINE_OP(DFT, "(input: T1, dft_length?: T2, axis?: i64) {inverse: int = 0, onesided: int = 0} -> T1");
DEFINE_OP(DequantizeLinear,
          "(x: T1, x_scale: T2, x_zero_point?: T1) {axis: int = 1, block_size: int = 0, output_dtype?: dtype} -> any");
DEFINE_OP(DequantizePacked, "(x: u8) {format: string, output_dtype?: dtype, shape: ints} -> any");
DEFINE_OP(DynamicQuantizeLinear, "(x: f32) -> u8, f32, u8");
DEFINE_OP(GatherElements, "(data: T, indices: Tind) {axis: int = 0} -> T");
DEFINE_OP(GatherND, "(data: T, indices: Tind) {batch_dims: int = 0} -> T");
DEFINE_OP(HammingWindow, "(size: T1) {alpha: float = 0.540000021, beta: float = 0.460000008, output_datatype?: dtype, "
                         "periodic: int = 1} -> any");
DEFINE_OP(HannWindow, "(size: T1) {output_datatype?: dtype, periodic: int = 1} -> any");
DEFINE_OP(If, "(cond: bool) {else_branch: graph, then_branch: graph} -> value...");
DEFINE_OP(Loop, "(m?: i64, cond?: bool, v_initial?...: value) {body: graph} -> value...");
DEFINE_OP(MelWeightMatrix, "(num_mel_bins: T1, dft_length: T1, sample_rate: T1, lower_edge_hertz: T2, "
                           "upper_edge_hertz: T2) {output_datatype?: dtype} -> any");
DEFINE_OP(Multinomial, "(input: T1) {dtype?: dtype, sample_size: int = 1, seed?: float} -> any");
DEFINE_OP(NonZero, "(x: T) -> i64");
DEFINE_OP(Optional, "(input?: value) {type?: type} -> value");
DEFINE_OP(OptionalGetElement, "(input: value) -> value");
DEFINE_OP(OptionalHasElement, "(input?: value) -> bool");
DEFINE_OP(Pack, "(x: u8) {axis: int = -1, bits?: int, group_size?: int, output_type: int = 2, radix?: int} -> any");
DEFINE_OP(QuantizeLinear, "(x: T1, y_scale: T2, y_zero_point?: T3) {axis: int = 1, block_size: int = 0, output_dtype?: "
                          "dtype, precision?: dtype, saturate: int = 1} -> T3");
DEFINE_OP(RandomNormal, "() {dtype?: dtype, mean: float = 0, scale: float = 1, seed?: float, shape: ints} -> any");
DEFINE_OP(RandomNormalLike, "(input: T1) {dtype?: dtype, mean: float = 0, scale: float = 1, seed?: float} -> any");
DEFINE_OP(RandomUniform, "() {dtype?: dtype, high: float = 1, low: float = 0, seed?: float, shape: ints} -> any");
DEFINE_OP(RandomUniformLike, "(input: T1) {dtype?: dtype, high: float = 1, low: float = 0, seed?: float} -> any");
DEFINE_OP(ReverseSequence, "(input: T, sequence_lens: i64) {batch_axis: int = 1, time_axis: int = 0} -> T");
DEFINE_OP(STFT, "(signal: T1, frame_step: T2, window?: T1, frame_length?: T2) {onesided: int = 1} -> T1");
DEFINE_OP(Scan, "(initial_state_and_scan_inputs...: value) {body: graph, num_scan_inputs: int, scan_input_axes?: ints, "
                "scan_input_directions?: ints, scan_output_axes?: ints, scan_output_directions?: ints} -> value...");
DEFINE_OP(ScatterElements, "(data: T, indices: Tind, updates: T) {axis: int = 0, reduction: string = \"none\"} -> T");
DEFINE_OP(ScatterND, "(data: T, indices: Tind, updates: T) {reduction: string = \"none\"} -> T");
DEFINE_OP(SequenceAt, "(input_sequence: seq any, position: I) -> any");
DEFINE_OP(SequenceConstruct, "(inputs...: T) -> seq any");
DEFINE_OP(SequenceEmpty, "() {dtype?: dtype} -> seq any");
DEFINE_OP(SequenceErase, "(input_sequence: seq any, position?: I) -> seq any");
DEFINE_OP(SequenceInsert, "(input_sequence: seq any, tensor: T, position?: I) -> seq any");
DEFINE_OP(SequenceLength, "(input_sequence: seq any) -> i64");
DEFINE_OP(SequenceMap, "(input_sequence: seq any, additional_inputs?...: value) {body: graph} -> value...");
DEFINE_OP(SplitToSequence, "(input: T, split?: I) {axis: int = 0, keepdims: int = 1} -> seq any");
DEFINE_OP(TensorScatter,
          "(past_cache: T, update: T, write_indices?: i64) {axis: int = -2, mode: string = \"linear\"} -> T");
DEFINE_OP(TfIdfVectorizer,
          "(x: T) {max_gram_length: int, max_skip_count: int, min_gram_length: int, mode: string, ngram_counts: ints, "
          "ngram_indexes: ints, pool_int64s?: ints, pool_strings?: list, weights?: floats} -> f32");
DEFINE_OP(TopK, "(x: T, k: i64) {axis: int = -1, largest: int = 1, sorted: int = 1} -> T, i64");
DEFINE_OP(Unique, "(x: T) {axis?: int, sorted: int = 1} -> T, i64?, i64?, i64?");
DEFINE_OP(Unpack, "(x: TStorage, count: i64) {axis: int = -1, bits?: int, group_size?: int, radix?: int} -> u8");
