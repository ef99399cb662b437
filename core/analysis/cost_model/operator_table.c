#include "core/analysis/cost_model/operator_table.h"

#include "core/analysis/cost_model/tables/tables.h"

static const struct operator_rows *const tables[] = {
    &pytorch_operators, &flash_attention_operators, &transformer_engine_operators,
    &serving_operators, &aiter_operators,           &xpu_timer_operators,
};

const struct operator_row *operator_table_get_row(size_t index)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        if (index < tables[i]->count)
            return &tables[i]->items[index];
        index -= tables[i]->count;
    }
    return nullptr;
}

size_t operator_table_count_rows()
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        count += tables[i]->count;
    return count;
}
