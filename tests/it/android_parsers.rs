//! The readers of what Android's tools print, on the quirks of real phones and on arbitrary text.

use benchctl::device::adb::parse_devices;
use benchctl::device::android::health::Health;
use benchctl::device::android::properties::{Properties, little_and_big};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[test]
fn a_vendors_extra_fields_and_dead_sensors_are_passed_over() {
    let battery = include_str!("../fixtures/android/battery-vendor-fields.txt");
    let thermal = include_str!("../fixtures/android/thermalservice.txt");
    let expected = Health {
        thermal_status: Some(0),
        celsius: Some(33.4),
        battery_percent: Some(100),
        battery_celsius: Some(28.7),
    };
    assert_eq!(Health::parse(&format!("{thermal}{battery}").replace('\n', "\r\n")), expected);
    assert_eq!(
        Health::parse(include_str!("../fixtures/android/battery-no-sensor.txt")),
        Health { battery_percent: Some(62), ..Health::default() }
    );

    // The cached section is not read, and status 0 with no live reading is unknown.
    assert_eq!(Health::parse(&thermal.replacen("mValue=33.4", "mValue=90.0", 1)).celsius, Some(33.4));
    let cached_only = thermal.split("Current temperatures").next().unwrap();
    assert_eq!(Health::parse(cached_only).thermal_status, None);
    assert!(Health::parse(&cached_only.replace("Thermal Status: 0", "Thermal Status: 2")).is_hot());
}

#[test]
fn a_phone_without_permissions_is_explained() {
    let text = include_str!("../fixtures/android/devices-no-permissions.txt");
    let [listed] = &parse_devices(text)[..] else { panic!("one device is listed") };
    assert!(listed.serial == "HERON0042" && listed.obstacle().unwrap().contains("udev"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_gives_readings_in_range_or_none(text in r"((Thermal Status|level|scale|temperature|Temperature\{mValue=|Current temperatures from HAL|\[ro.product.model\]|device|\PC{0,3})[:\t \[]{0,3}[-0-9.eNa\]]{0,5}\n?){0,12}") {
        let health = Health::parse(&text);
        prop_assert!(health.battery_percent.is_none_or(|percent| percent <= 100) && health.celsius.is_none_or(f32::is_finite));
        prop_assert!(!Properties::parse(&text).phone().model.is_empty());
        let (little, big) = little_and_big(&text);
        prop_assert_eq!(little.is_empty(), big.is_empty());
        prop_assert!(parse_devices(&text).iter().all(|listed| text.contains(&listed.serial)));
    }

    #[test]
    fn any_serial_is_read_back(serial in "[A-Z0-9:._()-]{1,9}( [A-Z0-9(]{1,4})?", state in "device|offline|unauthorized") {
        let listed = parse_devices(&format!("{serial}    {state} usb:1-1 model:Pixel device:x\n"));
        prop_assert_eq!((&listed[0].serial, &listed[0].state, listed.len()), (&serial, &state, 1));
    }
}
