/* The foreach operators and the fused optimisers: one kernel over lists of tensors.
 * A list with the role `x` is read, one with `out` is written, and one with `state` is both. */
#include "core/analysis/cost_model/families/families.h"

#include "core/base/text.h"

#include <math.h>

struct traffic {
    double elements; /* of the first list */
    double read, written;
};

/* What stands in for lists that are too long to be recorded. Zeroed, it stands in for none. */
struct long_lists {
    double elements;
    int count;
};

/* A block takes up to 65,536 elements of one tensor, and a launch up to 320 blocks. Launches end
 * early among small tensors, whose blocks are mostly empty. So only full ones show the size. */
static struct long_lists infer_long_lists(const struct op_call *call)
{
    constexpr int BLOCK_ELEMENTS = 65536;
    constexpr int LAUNCH_BLOCKS = 320;
    constexpr int MIN_LAUNCHES = 4;
    double launches = call->list_kernels.launches;
    double blocks = call->list_kernels.blocks;
    const char *metadata =
        call->kernel_name != nullptr ? strstr(call->kernel_name, "Metadata<") : nullptr;
    if (metadata == nullptr || launches < MIN_LAUNCHES || ceil(blocks / LAUNCH_BLOCKS) != launches)
        return (struct long_lists){};
    /* The number of lists ends the template's arguments: "TensorListMetadata<2>". */
    char depth = metadata[strcspn(metadata, ">") - 1];
    return (struct long_lists){blocks * BLOCK_ELEMENTS,
                               depth >= '1' && depth <= '5' ? depth - '0' : 0};
}

static struct traffic count_traffic(const struct operands *operands, struct long_lists long_lists)
{
    struct traffic traffic = {};
    for (size_t i = 0; i < operands->signature->tokens.count; i++) {
        const struct signature_token *token = &operands->signature->tokens.items[i];
        bool is_state = text_equals(token->role, "state");
        bool is_read = is_state || text_equals(token->role, "x");
        bool is_written = is_state || text_equals(token->role, "out");
        /* Overloads put numbers where others have lists. */
        double elements = operands_count_list_elements_at(operands, token->position);
        if (elements == 0 && long_lists.count-- > 0)
            elements = long_lists.elements;
        if (!(is_read || is_written) || !(elements > 0))
            continue;
        if (traffic.elements == 0)
            traffic.elements = elements;
        traffic.read += is_read ? elements : 0;
        traffic.written += is_written ? elements : 0;
    }
    /* Without a list to write to, the result is as large as the first, in place or not. */
    if (traffic.written == 0 && operands_get_number(operands, "reduces", 0) == 0)
        traffic.written = traffic.elements;
    return traffic;
}

static bool compute_multi_tensor(const struct operands *operands, struct op_cost *cost)
{
    const char *kernel_name = operands->call->kernel_name;
    struct traffic traffic = count_traffic(operands, (struct long_lists){});
    if (traffic.elements == 0) {
        traffic = count_traffic(operands, infer_long_lists(operands->call));
        cost_set_estimate(cost,
                          "The lists are too long to be recorded: their size comes from the "
                          "kernels' grids, and is a little too high if many tensors are small.");
    }
    /* Lists that the fast path rejects go through ordinary operators, which have their own cost. */
    bool took_slow_path = kernel_name != nullptr &&
                          strstr(kernel_name, "multi_tensor") == nullptr &&
                          strstr(kernel_name, "lpnorm") == nullptr;
    if (traffic.elements == 0 || took_slow_path)
        return false;
    /* A tensor list records no type, but the kernel's name has it: for a copy, both types. */
    const struct dtype *type = dtype_find_in_kernel_name(kernel_name, 0);
    bool may_convert = kernel_name != nullptr && strstr(kernel_name, "CopyFunctor") != nullptr;
    const struct dtype *read_type = may_convert ? dtype_find_in_kernel_name(kernel_name, 1) : type;

    cost->flops = traffic.elements * operands_get_number(operands, "flops", 1);
    cost->bytes = traffic.read * dtype_get_size_bytes(read_type) +
                  traffic.written * dtype_get_size_bytes(type);
    cost->peak_name = select_vector_peak(type);
    cost_set_number(cost, "num_elements", traffic.elements);
    cost_set_number(cost, "passes", (traffic.read + traffic.written) / traffic.elements);
    cost_set_text(cost, "dtype", type != nullptr ? type->name : nullptr);
    return true;
}

const struct formula multi_tensor_formula = {
    .family = "MultiTensor",
    .category = "multi_tensor_apply",
    .compute = compute_multi_tensor,
    .optional_roles = "x out state flops reduces",
    .inputs = READS_KERNEL | READS_LIST_KERNELS,
};
