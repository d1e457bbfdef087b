/* NVIDIA cards under the free driver. From Turing on it has no sensors, and never a load. */

#include <stdbool.h>
#include <stdio.h>

#include "base/array.h"
#include "base/library.h"
#include "model/device.h"
#include "sources/gpu/backend.h"
#include "sources/gpu/nouveau/vulkan_abi.h"
#include "sources/gpu/sysfs/hwmon.h"
#include "sources/gpu/sysfs/pcie_link.h"

/* A card's VRAM and this process's budget of it, through Vulkan. A call takes about 0.2 s. */

struct vulkan_memory {
    double size_mib, budget_mib;
};

static bool load(struct vulkan *vulkan)
{
    void *library = library_open("libvulkan.so.1");
#define BIND(name) library_bind(library, #name, &vulkan->name)
    return library && BIND(vkCreateInstance) && BIND(vkDestroyInstance) &&
           BIND(vkEnumeratePhysicalDevices) && BIND(vkGetPhysicalDeviceProperties2) &&
           BIND(vkGetPhysicalDeviceMemoryProperties2);
}

static bool is_at(const struct vulkan *vulkan, void *device, const char *pci_address)
{
    /* A driver that does not know the address leaves it as it is. */
    struct vulkan_pci_properties pci = {.type = VULKAN_PCI_PROPERTIES, .domain = UINT32_MAX};
    struct vulkan_properties properties = {.type = VULKAN_PROPERTIES, .next = &pci};
    char address[64];
    vulkan->vkGetPhysicalDeviceProperties2(device, &properties);
    snprintf(address, sizeof address, "%04x:%02x:%02x.%x", pci.domain, pci.bus, pci.device,
             pci.function);
    return strcmp(address, pci_address) == 0;
}

/* Without a resizable BAR there is a second, small heap, which is a window on the first. */
static void read_largest_heap(const struct vulkan *vulkan, void *device,
                              struct vulkan_memory *memory)
{
    struct vulkan_budget_properties budget = {.type = VULKAN_BUDGET_PROPERTIES};
    struct vulkan_memory_properties properties = {.type = VULKAN_MEMORY_PROPERTIES,
                                                  .next = &budget};
    vulkan->vkGetPhysicalDeviceMemoryProperties2(device, &properties);
    for (uint32_t i = 0; i < MIN(properties.heap_count, VULKAN_HEAP_LIMIT); i++) {
        const struct vulkan_heap *heap = &properties.heaps[i];
        double size_mib = (double)heap->size / BYTES_PER_MIB;
        if ((heap->flags & VULKAN_DEVICE_LOCAL) && size_mib > memory->size_mib && size_mib < 1e8)
            *memory = (struct vulkan_memory){size_mib, (double)budget.budgets[i] / BYTES_PER_MIB};
    }
}

/* False without the library, the card or VK_EXT_memory_budget. Nothing is kept open. */
static bool vulkan_memory_read(const char *pci_address, struct vulkan_memory *memory)
{
    struct vulkan vulkan;
    struct vulkan_application_info application = {
        .type = VULKAN_APPLICATION_INFO, .name = "gpuwhy", .api_version = VULKAN_VERSION_1_1};
    struct vulkan_instance_info info = {.type = VULKAN_INSTANCE_INFO, .application = &application};
    void *instance;
    *memory = (struct vulkan_memory){0};
    if (!load(&vulkan) || vulkan.vkCreateInstance(&info, NULL, &instance) != 0)
        return false;
    void *devices[GPU_LIMIT];
    uint32_t count = COUNT_OF(devices);
    if (vulkan.vkEnumeratePhysicalDevices(instance, &count, devices) < 0)
        count = 0;
    for (uint32_t i = 0; i < MIN(count, COUNT_OF(devices)); i++)
        if (is_at(&vulkan, devices[i], pci_address))
            read_largest_heap(&vulkan, devices[i], memory);
    vulkan.vkDestroyInstance(instance, NULL);
    return memory->budget_mib > 0 && memory->budget_mib <= memory->size_mib;
}

static const struct origin temperature = {"temp1_input", KIND_INSTANT, 0, 0};
static const struct origin power = {"power1_input", KIND_INSTANT, 0, 0};
static const struct origin heap = {"Vulkan, the largest device-local heap", KIND_INSTANT, 0, 0};
static const struct origin budget = {"VK_EXT_memory_budget", KIND_ESTIMATE, 0, 0};

/* NVK offers a process this much of the VRAM that is free. */
static const double budget_share = 0.9;

static enum presence read_main_sensors(void *card, struct gpu_reading *reading)
{
    char hwmon[PATH_MAX];
    sensor_folder(card, "hwmon", hwmon);
    gpu_reading_offer(reading, GPU_TEMP, sensor_read(hwmon, temperature.source, 1e3, 250),
                      &temperature);
    gpu_reading_offer(reading, GPU_POWER, sensor_read(hwmon, power.source, 1e6, 4000), &power);
    return PRESENT;
}

static enum presence read_memory(void *state, struct gpu_reading *reading)
{
    const struct card *card = state;
    struct vulkan_memory memory;
    if (!vulkan_memory_read(card->pci_address, &memory))
        return ABSENT_UNSUPPORTED;
    double free_mib = MIN(memory.budget_mib / budget_share, memory.size_mib);
    gpu_reading_set(reading, GPU_VRAM_TOTAL, memory.size_mib, &heap);
    gpu_reading_set(reading, GPU_VRAM_FREE, free_mib, &budget);
    gpu_reading_set(reading, GPU_VRAM_USED, memory.size_mib - free_mib, &budget);
    return PRESENT;
}

static enum presence read_all_sensors(void *card, struct gpu_reading *reading)
{
    return hwmon_read(card, reading);
}

static enum presence read_link(void *card, struct gpu_reading *reading)
{
    return pcie_link_read(card, reading);
}

static const struct gpu_field fields[] = {
    {"main_sensors", "hwmon", FIELD_COLUMNS, read_main_sensors,
     .columns = COLUMN(TEMP) | COLUMN(POWER)},
    {"memory", "libvulkan.so.1", FIELD_COLUMNS, read_memory, VRAM_COLUMNS, .period_ms = 2000,
     .period_variable = "MONITOR_NOUVEAU_MIN_MS"},
    {"sensors", "hwmon", FIELD_SENSORS, read_all_sensors, .period_ms = 1000},
    {"pcie_link", "current_link_speed", FIELD_SENSORS, read_link, .period_ms = 2000},
    {0},
};

const struct gpu_backend nouveau_backend = {
    .name = "nouveau",
    .vendor = "NVIDIA",
    .drivers = {"nouveau"},
    .is_untried = true,
    .open = gpu_backend_open_stateless,
    .close = gpu_backend_close_stateless,
    .fields = fields,
};
