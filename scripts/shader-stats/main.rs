//! Compiles SPIR-V compute shaders on the first Vulkan device, and prints the driver's statistics: a
//! line for each file, with its path and then `name=value` after each tab. `run` chooses the driver.

use std::error::Error;
use std::fs::File;

use ash::khr::pipeline_executable_properties as statistics;
use ash::vk;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    // SAFETY: every handle is used with the device that made it, and lives until the process ends.
    unsafe {
        let entry = ash::Entry::load()?;
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        let instance = entry.create_instance(&info, None)?;
        let device = open(&instance)?;
        let layout = layout(&device)?;
        let driver = statistics::Device::new(&instance, &device);
        for path in std::env::args().skip(1) {
            let pipeline =
                compile(&device, layout, &ash::util::read_spv(&mut File::open(&path)?)?)?;
            let executable = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline);
            print!("{path}");
            for found in driver.get_pipeline_executable_statistics(&executable)? {
                print!("\t{}={}", found.name_as_c_str()?.to_string_lossy(), found.value.u64 as u32);
            }
            println!();
        }
    }
    Ok(())
}

unsafe fn open(instance: &ash::Instance) -> Result<ash::Device> {
    let mut feature = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default()
        .pipeline_executable_info(true);
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let extensions = [statistics::NAME.as_ptr()];
    let info = vk::DeviceCreateInfo::default()
        .queue_create_infos(&queues)
        .enabled_extension_names(&extensions)
        .push_next(&mut feature);
    unsafe {
        let gpus = instance.enumerate_physical_devices()?;
        Ok(instance.create_device(*gpus.first().ok_or("the driver has no device")?, &info, None)?)
    }
}

/// A layout for any kernel with immediates: 16 storage buffers.
unsafe fn layout(device: &ash::Device) -> Result<vk::PipelineLayout> {
    let stage = vk::ShaderStageFlags::COMPUTE;
    let binding = vk::DescriptorSetLayoutBinding::default()
        .descriptor_type(vk::DescriptorType::STORAGE_BUFFER)
        .descriptor_count(1)
        .stage_flags(stage);
    let bindings = Vec::from_iter((0..16).map(|number| binding.binding(number)));
    let set = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
    let immediates = [vk::PushConstantRange::default().stage_flags(stage).size(256)];
    unsafe {
        let sets = [device.create_descriptor_set_layout(&set, None)?];
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets);
        Ok(device.create_pipeline_layout(&info.push_constant_ranges(&immediates), None)?)
    }
}

unsafe fn compile(
    device: &ash::Device,
    layout: vk::PipelineLayout,
    words: &[u32],
) -> Result<vk::Pipeline> {
    let module = vk::ShaderModuleCreateInfo::default().code(words);
    let stage = vk::PipelineShaderStageCreateInfo::default()
        .flags(vk::PipelineShaderStageCreateFlags::ALLOW_VARYING_SUBGROUP_SIZE)
        .stage(vk::ShaderStageFlags::COMPUTE)
        .module(unsafe { device.create_shader_module(&module, None)? })
        .name(c"main");
    let info = vk::ComputePipelineCreateInfo::default()
        .flags(vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR)
        .layout(layout)
        .stage(stage);
    let made = unsafe { device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) };
    Ok(made.map_err(|(_, error)| error)?[0])
}
