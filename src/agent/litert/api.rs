//! LiteRT's C functions, from `litert/c/*.h`, as versions 2.3 and 2.4 have them.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::path::Path;

use anyhow::{Result, ensure};

pub(super) type Handle = *mut c_void;

pub(super) const CPU: c_int = 1;
pub(super) const GPU: c_int = 2;
pub(super) const READ: c_int = 0;
pub(super) const WRITE: c_int = 1;

#[repr(C)]
pub(super) struct EnvironmentOption {
    pub tag: c_int,
    pub value: Any,
}

/// A kind, and an integer or the address of a string.
#[repr(C)]
pub(super) struct Any(pub c_int, pub u64);

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct Layout {
    /// In the low seven bits.
    pub rank: u32,
    pub dimensions: [i32; 8],
    pub strides: [u32; 8],
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct TensorType {
    pub element: c_int,
    pub layout: Layout,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct Event {
    pub tag: *const c_char,
    pub kind: c_int,
    start_us: u64,
    pub elapsed_us: u64,
    memory: [usize; 6],
    metadata: [u64; 2],
    source: c_int,
}

impl Layout {
    pub(super) fn sizes(&self) -> &[i32] {
        &self.dimensions[..(self.rank as usize & 0x7f).min(self.dimensions.len())]
    }
}

/// Each of `calls` returns a status, and becomes a method that fails unless it is 0. Each of `gives` has a pointer to its
/// result as a last argument.
macro_rules! functions {
    (
        calls { $($call:ident = $call_name:literal ($($argument:ident: $kind:ty),*);)* }
        gives { $($give:ident = $give_name:literal ($($input:ident: $input_kind:ty),*) -> $result:ty;)* }
        frees { $($free:ident = $free_name:literal;)* }
    ) => {
        pub(super) struct Api {
            $($call: unsafe extern "C" fn($($kind),*) -> c_int,)*
            $($give: unsafe extern "C" fn($($input_kind,)* *mut $result) -> c_int,)*
            $(pub $free: unsafe extern "C" fn(Handle),)*
        }

        impl Api {
            /// The library must be a LiteRT of a known version. It is never unloaded.
            pub(super) unsafe fn open(path: &Path) -> Result<Self> {
                // SAFETY: the caller's.
                unsafe {
                    let library = ManuallyDrop::new(libloading::Library::new(path)?);
                    Ok(Self {
                        $($call: *library.get(concat!("LiteRt", $call_name).as_bytes())?,)*
                        $($give: *library.get(concat!("LiteRt", $give_name).as_bytes())?,)*
                        $($free: *library.get(concat!("LiteRt", $free_name).as_bytes())?,)*
                    })
                }
            }

            $(pub(super) unsafe fn $call(&self, $($argument: $kind),*) -> Result<()> {
                // SAFETY: the caller gives live handles and valid pointers.
                succeeded($call_name, unsafe { (self.$call)($($argument),*) })
            })*

            $(pub(super) unsafe fn $give(&self, $($input: $input_kind),*) -> Result<$result> {
                let mut result = <$result>::default();
                // SAFETY: the same.
                succeeded($give_name, unsafe { (self.$give)($($input,)* &raw mut result) }).map(|()| result)
            })*
        }
    };
}

functions! {
    calls {
        set_accelerators = "SetOptionsHardwareAccelerators" (options: Handle, set: c_int);
        add_options = "AddOpaqueOptions" (options: Handle, opaque: Handle);
        resize = "CompiledModelResizeInputTensor" (compiled: Handle, signature: usize, input: usize, sizes: *const c_int, rank: usize);
        output_layouts = "GetCompiledModelOutputTensorLayouts" (compiled: Handle, signature: usize, count: usize, layouts: *mut Layout, update: bool);
        run = "RunCompiledModel" (compiled: Handle, signature: usize, input_count: usize, inputs: *const Handle, output_count: usize, outputs: *const Handle);
        lock = "LockTensorBuffer" (buffer: Handle, address: *mut *mut u8, mode: c_int);
        unlock = "UnlockTensorBuffer" (buffer: Handle);
        start_profiler = "StartProfiler" (profiler: Handle);
        events = "GetProfilerEvents" (profiler: Handle, count: c_int, events: *mut Event);
    }
    gives {
        environment = "CreateEnvironment" (count: c_int, options: *const EnvironmentOption) -> Handle;
        model = "CreateModelFromFile" (environment: Handle, path: *const c_char) -> Handle;
        options = "CreateOptions" () -> Handle;
        opaque_options = "CreateOpaqueOptions" (name: *const c_char, payload: *mut c_char, free: unsafe extern "C" fn(*mut c_char)) -> Handle;
        compile = "CreateCompiledModel" (environment: Handle, model: Handle, options: Handle) -> Handle;
        errors = "CompiledModelGetErrorMessages" (compiled: Handle) -> *const c_char;
        signature_count = "GetNumModelSignatures" (model: Handle) -> usize;
        signature = "GetModelSignature" (model: Handle, index: usize) -> Handle;
        signature_key = "GetSignatureKey" (signature: Handle) -> *const c_char;
        input_count = "GetNumSignatureInputs" (signature: Handle) -> usize;
        input_name = "GetSignatureInputName" (signature: Handle, index: usize) -> *const c_char;
        input_tensor = "GetSignatureInputTensorByIndex" (signature: Handle, index: usize) -> Handle;
        output_count = "GetNumSignatureOutputs" (signature: Handle) -> usize;
        output_name = "GetSignatureOutputName" (signature: Handle, index: usize) -> *const c_char;
        output_tensor = "GetSignatureOutputTensorByIndex" (signature: Handle, index: usize) -> Handle;
        tensor_type = "GetRankedTensorType" (tensor: Handle) -> TensorType;
        input_needs = "GetCompiledModelInputBufferRequirements" (compiled: Handle, signature: usize, index: usize) -> Handle;
        output_needs = "GetCompiledModelOutputBufferRequirements" (compiled: Handle, signature: usize, index: usize) -> Handle;
        buffer = "CreateManagedTensorBufferFromRequirements" (environment: Handle, kind: *const TensorType, needs: Handle) -> Handle;
        buffer_bytes = "GetTensorBufferPackedSize" (buffer: Handle) -> usize;
        profiler = "CompiledModelGetProfiler" (compiled: Handle) -> Handle;
        event_count = "GetNumProfilerEvents" (profiler: Handle) -> c_int;
    }
    frees {
        free_model = "DestroyModel";
        free_options = "DestroyOptions";
        free_compiled = "DestroyCompiledModel";
        free_buffer = "DestroyTensorBuffer";
    }
}

fn succeeded(function: &str, status: c_int) -> Result<()> {
    let why = match status {
        2 => ": memory ran out",
        5 => ": it does not support that",
        7 => ": it timed out",
        501 => ": the file is damaged",
        _ => "",
    };
    ensure!(status == 0, "LiteRT's {function} failed with status {status}{why}");
    Ok(())
}

/// A handle, and the function that frees it.
pub(super) struct Owned(pub Handle, pub unsafe extern "C" fn(Handle));

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the handle is of the kind that the function frees, and nothing else owns it.
        unsafe { (self.1)(self.0) }
    }
}

/// `text` is null, or a C string.
pub(super) unsafe fn string(text: *const c_char) -> String {
    // SAFETY: the caller's.
    if text.is_null() { String::new() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned() }
}
