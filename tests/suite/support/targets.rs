//! Devices that are not at hand.

use wgquant::Capabilities;
use wgquant::tuning::AppleSku;

/// Apple silicon under Metal, of no chip that the table knows.
pub fn mac() -> Capabilities {
    Capabilities::mac(AppleSku::Generic)
}

pub fn nvidia() -> Capabilities {
    Capabilities::nvidia()
}

pub fn windows() -> Capabilities {
    Capabilities::windows()
}

pub fn browser(subgroup_width: Option<u32>) -> Capabilities {
    Capabilities::browser(subgroup_width)
}
