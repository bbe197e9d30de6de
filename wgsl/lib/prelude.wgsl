// What every shader starts with: the features that it uses, and the constants that Rust gives it.
//
// Given  USES_BROWSER_SUBGROUPS, USES_MATRICES

{% if USES_MATRICES %}
enable f16;
enable wgpu_cooperative_matrix;
// naga takes a branch on the subgroup's number for a non-uniform one.
diagnostic(off, derivative_uniformity);
{% endif %}
{% if USES_BROWSER_SUBGROUPS %}
// Browsers require this directive, and naga refuses it.
enable subgroups;
diagnostic(off, subgroup_uniformity);
{% endif %}

{{ constants }}
