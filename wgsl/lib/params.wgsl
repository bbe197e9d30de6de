// Declares `params`, whose struct is generated from Rust's, and a function for each recorded number.
//
// The parameters are fixed when a kernel is bound. A recorded number, such as the key count, may
// differ in each dispatch. Both travel as immediates where there is room. Otherwise the parameters
// are a uniform, and a recorded number is three digits, each a dynamic offset into a table of integers.

{{ params.structs }}

{% if params.immediate %}
var<immediate> params: Params;
{% else %}
@group(0) @binding(16) var<uniform> params: Params;
{% endif %}

{% if params.recorded and params.has_immediates and not params.immediate %}
var<immediate> recorded: vec4<u32>;
{% endif %}

{% for name in params.recorded %}
{% if params.has_immediates %}
fn {{ name }}() -> u32 {
    return {{ "params.recorded" if params.immediate else "recorded" }}[{{ loop.index0 }}];
}
{% else %}
// These follow `params`. With digits ahead of a struct, Mesa 22's software driver can crash.
@group(0) @binding({{ 17 + 3 * loop.index0 }}) var<uniform> {{ name }}_low: u32;
@group(0) @binding({{ 18 + 3 * loop.index0 }}) var<uniform> {{ name }}_middle: u32;
@group(0) @binding({{ 19 + 3 * loop.index0 }}) var<uniform> {{ name }}_high: u32;

fn {{ name }}() -> u32 {
    return {{ name }}_low + {{ params.base }}u * ({{ name }}_middle + {{ params.base }}u * {{ name }}_high);
}
{% endif %}
{% endfor %}
