/* The least that presents Vulkan frames in an X window. */
#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

/* Declared here, so that Xlib's headers are not needed. */
typedef struct Display Display;
typedef unsigned long Window, VisualID;
Display *XOpenDisplay(const char *name);
Window XDefaultRootWindow(Display *display);
Window XCreateSimpleWindow(Display *display, Window parent, int x, int y, unsigned width,
                           unsigned height, unsigned border, unsigned long border_colour,
                           unsigned long background);
int XMapWindow(Display *display, Window window);
#include <vulkan/vulkan_xlib.h>

#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name
enum {
    WINDOW_SIDE = 64,
    MOST_IMAGES = 8
};

static VkDevice device;
static VkQueue queue;
static VkSwapchainKHR swapchain;
static VkImage images[MOST_IMAGES];
static VkCommandBuffer commands;
static VkFence acquired;

static void must(VkResult result)
{
    if (result < 0) {
        fprintf(stderr, "Vulkan failed with %d\n", result);
        exit(1);
    }
}

static VkSurfaceKHR window_surface(VkInstance instance)
{
    VkXlibSurfaceCreateInfoKHR x = {TYPE(XLIB_SURFACE_CREATE_INFO_KHR), .dpy = XOpenDisplay(NULL)};
    must(x.dpy ? VK_SUCCESS : VK_ERROR_INITIALIZATION_FAILED);
    x.window = XCreateSimpleWindow(x.dpy, XDefaultRootWindow(x.dpy), 0, 0, WINDOW_SIDE, WINDOW_SIDE,
                                   0, 0, 0);
    XMapWindow(x.dpy, x.window);
    VkSurfaceKHR surface;
    must(vkCreateXlibSurfaceKHR(instance, &x, NULL, &surface));
    return surface;
}

static void window_open(void)
{
    const char *names[] = {"VK_KHR_surface", "VK_KHR_xlib_surface", "VK_KHR_swapchain"};
    VkInstanceCreateInfo loader = {TYPE(INSTANCE_CREATE_INFO), .enabledExtensionCount = 2,
                                   .ppEnabledExtensionNames = names};
    VkInstance instance;
    must(vkCreateInstance(&loader, NULL, &instance));

    VkPhysicalDevice card;
    must(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &card));
    VkDeviceQueueCreateInfo queues = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1,
                                      .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo driver = {TYPE(DEVICE_CREATE_INFO), .queueCreateInfoCount = 1,
                                 .pQueueCreateInfos = &queues, .enabledExtensionCount = 1,
                                 .ppEnabledExtensionNames = names + 2};
    must(vkCreateDevice(card, &driver, NULL, &device));
    vkGetDeviceQueue(device, 0, 0, &queue);

    VkSwapchainCreateInfoKHR chain = {TYPE(SWAPCHAIN_CREATE_INFO_KHR),
                                      .surface = window_surface(instance),
                                      .minImageCount = 3,
                                      .imageFormat = VK_FORMAT_B8G8R8A8_UNORM,
                                      .imageExtent = {WINDOW_SIDE, WINDOW_SIDE},
                                      .imageArrayLayers = 1,
                                      .imageUsage = VK_IMAGE_USAGE_TRANSFER_DST_BIT,
                                      .preTransform = VK_SURFACE_TRANSFORM_IDENTITY_BIT_KHR,
                                      .compositeAlpha = VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR,
                                      .presentMode = VK_PRESENT_MODE_FIFO_KHR};
    must(vkCreateSwapchainKHR(device, &chain, NULL, &swapchain));
    must(vkGetSwapchainImagesKHR(device, swapchain, &(uint32_t){MOST_IMAGES}, images));

    VkCommandPoolCreateInfo pool = {TYPE(COMMAND_POOL_CREATE_INFO),
                                    .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT};
    VkCommandBufferAllocateInfo buffer = {TYPE(COMMAND_BUFFER_ALLOCATE_INFO),
                                          .commandBufferCount = 1};
    must(vkCreateCommandPool(device, &pool, NULL, &buffer.commandPool));
    must(vkAllocateCommandBuffers(device, &buffer, &commands));
    must(vkCreateFence(device, &(VkFenceCreateInfo){TYPE(FENCE_CREATE_INFO)}, NULL, &acquired));
}

static const VkImageSubresourceRange WHOLE = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};

static void change_layout(VkImage image, VkImageLayout from, VkImageLayout to)
{
    VkImageMemoryBarrier barrier = {TYPE(IMAGE_MEMORY_BARRIER), .oldLayout = from, .newLayout = to,
                                    .image = image, .subresourceRange = WHOLE};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0, NULL, 1, &barrier);
}

static void window_present(float shade)
{
    uint32_t index;
    must(vkAcquireNextImageKHR(device, swapchain, UINT64_MAX, VK_NULL_HANDLE, acquired, &index));
    must(vkWaitForFences(device, 1, &acquired, VK_TRUE, UINT64_MAX));
    must(vkResetFences(device, 1, &acquired));

    VkImageLayout cleared = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
    VkClearColorValue colour = {.float32 = {shade, shade, shade, 1}};
    VkCommandBufferBeginInfo begin = {TYPE(COMMAND_BUFFER_BEGIN_INFO)};
    must(vkBeginCommandBuffer(commands, &begin));
    change_layout(images[index], VK_IMAGE_LAYOUT_UNDEFINED, cleared);
    vkCmdClearColorImage(commands, images[index], cleared, &colour, 1, &WHOLE);
    change_layout(images[index], cleared, VK_IMAGE_LAYOUT_PRESENT_SRC_KHR);
    must(vkEndCommandBuffer(commands));

    VkSubmitInfo work = {TYPE(SUBMIT_INFO), .commandBufferCount = 1, .pCommandBuffers = &commands};
    must(vkQueueSubmit(queue, 1, &work, VK_NULL_HANDLE));
    must(vkQueueWaitIdle(queue));
    VkPresentInfoKHR frame = {TYPE(PRESENT_INFO_KHR), .swapchainCount = 1,
                              .pSwapchains = &swapchain, .pImageIndices = &index};
    must(vkQueuePresentKHR(queue, &frame));
}
