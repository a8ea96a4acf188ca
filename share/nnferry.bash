# Completion for bash, and for zsh after `autoload bashcompinit; bashcompinit`. Written by tools/manual.py.
_nnferry() {
    local typed=${COMP_WORDS[COMP_CWORD]} words=
    if [ "$COMP_CWORD" = 1 ]; then
        words="convert inspect run ops --help --version"
    elif [[ $typed == -* ]]; then
        case ${COMP_WORDS[1]} in
        convert) words="--help --output --json --quiet -O --opset --input-shape --fix-input --image --input-names --output-names --cut-inputs --cut-outputs --channels-last --state --lists --program --weights --external-data --report --quantize --calibrate --keep-float --quantized-ports --weight-scales --device --skip-op --skip-node --precision --threads --seed --disable --stop-after --dump-ir --layout-seed" ;;
        inspect) words="--help --json -O --opset --input-shape --fix-input --image --input-names --output-names --cut-inputs --cut-outputs --channels-last --state --lists --program --device --skip-op --skip-node --disable --stop-after --dump-ir" ;;
        run) words="--help --output --input --quiet -O --input-shape --fix-input --image --input-names --output-names --cut-inputs --cut-outputs --channels-last --state --lists --program --device --precision --fallback --threads --seed --disable --stop-after --dump-ir" ;;
        ops) words="--help --json" ;;
        esac
    else
        case ${COMP_WORDS[COMP_CWORD - 1]} in
        -O) words="0 1 2" ;;
        --state) words="keep io" ;;
        --lists) words="unroll sequence" ;;
        --weights) words="fp32 fp16 int8" ;;
        --quantize) words="int8 int16" ;;
        --quantized-ports) words="int8 uint8 int16" ;;
        --weight-scales) words="channel tensor" ;;
        --precision) words="fp32 fp16 bf16" ;;
        esac
    fi
    COMPREPLY=($(compgen -W "$words" -- "$typed"))
}
complete -o default -F _nnferry nnferry
