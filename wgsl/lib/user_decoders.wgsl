// The decoders that `decoder_wgsl` lends to a caller's own shader.

{% for operand in operands %}
@group({{ operand.group }}) @binding({{ operand.binding }}) var<storage, read> {{ operand.prefix }}data: array<array<u32, 1>>;
{% if operand.HAS_LATTICE %}
@group({{ operand.group }}) @binding({{ operand.binding + 1 }}) var<storage, read> {{ operand.prefix }}lattice: array<u32>;
{% endif %}
{% include "lib/decode4.wgsl" %}
{% endfor %}
