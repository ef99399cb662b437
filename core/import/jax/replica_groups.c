#include "core/import/jax/replica_groups.h"

/* Field numbers in XLA's hlo.proto and xla_data.proto. */
constexpr int INSTRUCTION_OLD_GROUP = 49;
constexpr int INSTRUCTION_DEVICE_LIST = 87;
constexpr int INSTRUCTION_IOTA = 92;
constexpr int INSTRUCTION_MESH_AXES = 93;
constexpr int DEVICE_LIST_GROUP = 1;
constexpr int DEVICE_LIST_IOTA = 2;
constexpr int GROUP_MEMBER = 1;
constexpr int IOTA_GROUP_SIZE = 2;
constexpr int IOTA_EXTENT = 3;
constexpr int IOTA_PERMUTATION = 4;
constexpr int MESH_AXES_MESH = 1;
constexpr int MESH_AXES_AXIS = 2;
constexpr int MESH_AXIS = 1;
constexpr int MESH_DEVICE = 2;
constexpr int MESH_AXIS_SIZE = 2;
constexpr int AXIS_INDEX = 1;
constexpr int AXIS_PART = 2;
constexpr int PART_SIZE_BEFORE = 1;
constexpr int PART_SIZE = 2;

constexpr int MAX_AXES = 32;

/* The program's devices 0 to `count` - 1 as an array, last axis fastest. */
struct grid {
    size_t axis_count;
    uint64_t extents[MAX_AXES];
    uint64_t count;
};

/* Each way of writing gives every device of the program the number of its group. */
struct grouping {
    uint32_t *group_of;
    size_t count;
};

static bool add_axis(struct grid *grid, uint64_t extent)
{
    if (grid->axis_count == MAX_AXES || extent == 0 || extent > MAX_HLO_DEVICES / grid->count)
        return false;
    grid->extents[grid->axis_count++] = extent;
    grid->count *= extent;
    return true;
}

static uint64_t get_stride(const struct grid *grid, size_t axis)
{
    uint64_t stride = 1;
    for (size_t later = axis + 1; later < grid->axis_count; later++)
        stride *= grid->extents[later];
    return stride;
}

/* No group at all means one of every device. */
static bool read_lists(struct grouping *grouping, struct protobuf_reader lists, uint32_t number)
{
    uint32_t group = 0;
    for (struct protobuf_field list; protobuf_find(&lists, number, &list); group++) {
        struct protobuf_repeated members = protobuf_repeated(&lists, &list, GROUP_MEMBER);
        for (uint64_t device; protobuf_next_repeated(&members, &device);) {
            if (device >= grouping->count)
                return false;
            grouping->group_of[device] = group;
        }
    }
    if (group == 0)
        memset(grouping->group_of, 0, grouping->count * sizeof(*grouping->group_of));
    return true;
}

/* The grid is transposed, read out in order, and split into groups of equal size. */
static bool read_iota(struct grouping *grouping, const struct protobuf_reader *parent,
                      const struct protobuf_field *iota)
{
    struct grid grid = {.count = 1};
    struct protobuf_repeated numbers = protobuf_repeated(parent, iota, IOTA_EXTENT);
    for (uint64_t extent; protobuf_next_repeated(&numbers, &extent);) {
        if (!add_axis(&grid, extent))
            return false;
    }
    struct protobuf_reader reader = protobuf_enter(parent, iota);
    uint64_t group_size = protobuf_get_member(&reader, IOTA_GROUP_SIZE).value;
    if (grid.count != grouping->count || group_size == 0)
        return false;

    uint32_t *position = grouping->group_of;
    memset(position, 0, grouping->count * sizeof(*position));
    uint64_t seen_axes = 0;
    numbers = protobuf_repeated(parent, iota, IOTA_PERMUTATION);
    for (uint64_t axis; protobuf_next_repeated(&numbers, &axis); seen_axes |= UINT64_C(1) << axis) {
        if (axis >= grid.axis_count || seen_axes >> axis & 1)
            return false;
        uint64_t extent = grid.extents[axis];
        uint64_t stride = get_stride(&grid, axis);
        for (size_t device = 0; extent > 1 && device < grouping->count; device++)
            position[device] = (uint32_t)(position[device] * extent + device / stride % extent);
    }
    for (size_t device = 0; device < grouping->count; device++)
        grouping->group_of[device] = (uint32_t)(position[device] / group_size);
    return seen_axes == (UINT64_C(1) << grid.axis_count) - 1;
}

/* Moves every position in the mesh to the start of an axis, or of a factor of one. */
static bool collapse_axis(const struct grid *grid, struct protobuf_reader axis, uint32_t *positions)
{
    uint64_t index = protobuf_get_member(&axis, AXIS_INDEX).value;
    if (index >= grid->axis_count)
        return false;
    uint64_t extent = grid->extents[index];
    uint64_t stride = get_stride(grid, index);
    struct protobuf_field field = protobuf_get_member(&axis, AXIS_PART);
    if (field.length > 0) {
        struct protobuf_reader part = protobuf_enter(&axis, &field);
        uint64_t before = protobuf_get_member(&part, PART_SIZE_BEFORE).value;
        uint64_t size = protobuf_get_member(&part, PART_SIZE).value;
        if (before == 0 || size == 0 || extent % before != 0 || extent / before % size != 0)
            return false;
        stride *= extent / before / size;
        extent = size;
    }
    for (size_t i = 0; i < grid->count; i++)
        positions[i] -= (uint32_t)(positions[i] / stride % extent * stride);
    return true;
}

/* A group is the devices whose positions in the mesh differ only along the axes named. */
static bool read_mesh_axes(struct grouping *grouping, struct protobuf_reader mesh_axes)
{
    struct protobuf_field mesh = protobuf_get_member(&mesh_axes, MESH_AXES_MESH);
    struct grid grid = {.count = 1};
    struct protobuf_reader reader = protobuf_enter(&mesh_axes, &mesh);
    struct protobuf_field field;
    while (protobuf_find(&reader, MESH_AXIS, &field)) {
        struct protobuf_reader axis = protobuf_enter(&reader, &field);
        if (!add_axis(&grid, protobuf_get_member(&axis, MESH_AXIS_SIZE).value))
            return false;
    }
    if (grid.count != grouping->count)
        return false;

    SCOPED_FREE uint32_t *positions = id_column_new(grid.count);
    for (uint32_t position = 0; position < grid.count; position++)
        positions[position] = position;
    bool is_valid = true;
    for (size_t i = 0; is_valid && protobuf_find(&mesh_axes, MESH_AXES_AXIS, &field); i++)
        is_valid =
            i < MAX_AXES && collapse_axis(&grid, protobuf_enter(&mesh_axes, &field), positions);

    struct protobuf_repeated devices = protobuf_repeated(&mesh_axes, &mesh, MESH_DEVICE);
    for (size_t position = 0; is_valid && position < grid.count; position++) {
        uint64_t device;
        if (!protobuf_next_repeated(&devices, &device))
            device = position;
        is_valid = device < grid.count;
        if (is_valid)
            grouping->group_of[device] = positions[position];
    }
    return is_valid;
}

static bool read_grouping(struct grouping *grouping, struct protobuf_reader instruction)
{
    struct protobuf_field field = protobuf_get_member(&instruction, INSTRUCTION_MESH_AXES);
    if (field.length > 0)
        return read_mesh_axes(grouping, protobuf_enter(&instruction, &field));
    field = protobuf_get_member(&instruction, INSTRUCTION_IOTA);
    if (field.length > 0)
        return read_iota(grouping, &instruction, &field);
    field = protobuf_get_member(&instruction, INSTRUCTION_DEVICE_LIST);
    if (field.number == 0) {
        /* With no list in a form that we know, there may be one in a newer form. */
        return protobuf_get_member(&instruction, INSTRUCTION_OLD_GROUP).number != 0 &&
               read_lists(grouping, instruction, INSTRUCTION_OLD_GROUP);
    }
    struct protobuf_reader lists = protobuf_enter(&instruction, &field);
    field = protobuf_get_member(&lists, DEVICE_LIST_IOTA);
    return field.length > 0 ? read_iota(grouping, &lists, &field)
                            : read_lists(grouping, lists, DEVICE_LIST_GROUP);
}

static int compare_ids(const void *a, const void *b)
{
    return compare_i64(*(const uint32_t *)a, *(const uint32_t *)b);
}

id_array replica_groups_find(struct hlo_programs *programs,
                             const struct hlo_instruction *instruction, int64_t device)
{
    id_array members = {};
    const id_array *devices = &instruction->program->devices;
    if (!hlo_programs_consume_budget(programs, 4 * devices->count))
        return members;
    size_t own = 0;
    while (own < devices->count && devices->items[own] != device)
        own++;
    if (own == devices->count)
        return members;

    SCOPED_FREE struct grouping grouping = {id_column_new(devices->count), devices->count};
    const struct protobuf_field *message = &instruction->message;
    if (read_grouping(&grouping,
                      protobuf_open(message->bytes, message->length, &programs->is_malformed)) &&
        grouping.group_of[own] != NO_ID) {
        for (size_t i = 0; i < devices->count; i++) {
            if (grouping.group_of[i] == grouping.group_of[own])
                ARRAY_PUSH(members, devices->items[i]);
        }
    }
    if (members.count > 1)
        qsort(members.items, members.count, sizeof(*members.items), compare_ids);
    return members;
}
