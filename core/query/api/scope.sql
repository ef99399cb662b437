-- Fragments for the parameters step, module and fold, which operator queries and reports share.
-- include: core/db/encoding/call_flags.h, core/db/encoding/node.h

-- fragment: is_folded
-- Flags are bound as text, which operators_validate_parameters() has validated.
coalesce($fold IN ('1', 'true'), 0)

-- fragment: in_modules
-- The row's `module` is one of the comma-separated ids in $module, or a descendant of one.
($module IS NULL OR module IN (
    SELECT below.id FROM modules top JOIN modules below ON below.id BETWEEN top.id AND top.last
    WHERE top.id IN (SELECT value FROM json_each('[' || $module || ']'))))

-- fragment: in_scope
(:step IS NULL OR step = :step) AND ${in_modules}

-- fragment: input_columns
-- Requires the shape's row of `arguments`.
coalesce(json -> '$."Input Dims"', json -> '$."Input dims"') AS 'input_dims:json',
json -> '$."Input type"' AS 'input_types:json',
json -> '$."Input Strides"' AS 'input_strides:json',
json -> '$."Concrete Inputs"' AS 'concrete_inputs:json'
