//! `.npy` files, and the files in which tensors travel.
#![no_main]

use benchctl::signature::Port;
use benchctl::data::read_npy;
use benchctl::wire::Tensors;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let port = Port { name: "x".into(), dtype: None, type_name: String::new(), shape: None, index_limit: None };
    if let Ok(tensor) = read_npy(bytes, &port) {
        assert!(tensor.bytes().len() < bytes.len());
    }
    if let Ok(tensors) = Tensors::decode(bytes) {
        assert_eq!(Tensors::decode(&tensors.encode().unwrap()).unwrap(), tensors);
    }
});
