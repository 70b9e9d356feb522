//! Holds a plan's `bindings` against a shader's variables, and lays out their buffers.

use anyhow::{Result, bail, ensure};
use wgpu::naga::valid::FunctionInfo;
use wgpu::naga::{AddressSpace, ArraySize, Module, Scalar, ScalarKind, StorageAccess, TypeInner};

use super::keys::KernelKeys;
use super::listing::Listing;
use crate::runtime::wgsl::keys::Role;
use crate::signature::{Dim, Port, Signature};
use crate::wire::{Buffer, DType, Part, Tensor};

/// WebGPU copies and binds in steps of this many bytes.
const WORD: usize = 4;

/// `uses` is of the entry point.
pub(crate) fn lay_out(
    module: &Module,
    uses: &FunctionInfo,
    keys: &KernelKeys,
    listing: &Listing,
) -> Result<(Signature, Vec<Buffer>)> {
    let (mut signature, mut buffers) = (Signature::default(), Vec::new());
    for (handle, variable) in module.global_variables.iter() {
        let name = variable.name.clone().unwrap_or_default();
        let (binding, used) = (keys.bindings.get(&name), !uses[handle].is_empty());
        let at_variable = |message| listing.error(Some(module.global_variables.get_span(handle)), message);
        let writable = match variable.space {
            AddressSpace::Private | AddressSpace::WorkGroup => continue,
            _ if !used && binding.is_none() => continue,
            AddressSpace::Uniform => false,
            AddressSpace::Storage { access } => access.contains(StorageAccess::STORE),
            _ => return Err(at_variable(format!("`{name}` is not a storage or uniform buffer; only those are bound"))),
        };
        let role = binding.and_then(|binding| binding.role).unwrap_or(if writable { Role::Out } else { Role::In });
        if !writable && role != Role::In {
            return Err(at_variable(format!("`{name}` is read-only, so in `bindings` it can only be `in`")));
        }
        let inner = &module.types[variable.ty].inner;
        let (parts, bytes) = match binding {
            Some(binding) => {
                let place = keys.place.key("bindings").key(&name);
                let shape = binding.shape.iter().map(|extent| extent.size(keys.dims));
                let shape = shape.collect::<Result<_>>().map_err(|error| place.blame(error))?;
                let fitted = fit(module, inner, Part { name: name.clone(), offset: 0, dtype: binding.dtype, shape });
                fitted.map_err(|error| place.error(format!("`{name}` in {}: {error:#}", listing.name)))?
            }
            None => {
                let missing =
                    format!("`{name}` needs a type and a shape in the plan, as in bindings.{name} = \"f32[n]\"");
                let parts = plain_parts(module, inner, &name).ok_or_else(|| at_variable(missing))?;
                (parts, inner.size(module.to_ctx()) as usize)
            }
        };
        let ports = || parts.iter().map(|part| port(part, binding.map_or(part.dtype, |binding| binding.dtype)));
        let uploaded = matches!(role, Role::In | Role::InOut);
        signature.inputs.extend(ports().filter(|_| uploaded));
        signature.outputs.extend(ports().filter(|_| matches!(role, Role::Out | Role::InOut)));
        // An output that the shader never touches is still read back, and is seen to be wrong.
        if used || matches!(role, Role::Out | Role::InOut) {
            let slot = variable.binding.as_ref().filter(|_| used).map(|slot| (slot.group, slot.binding));
            let uniform = variable.space == AddressSpace::Uniform;
            buffers.push(Buffer { name, slot, uniform, bytes: bytes.next_multiple_of(WORD), uploaded, parts });
        }
    }
    ensure!(!signature.outputs.is_empty(), "{} has no output: no read_write buffer is read back", listing.name);
    Ok((signature, buffers))
}

fn port(part: &Part, dtype: DType) -> Port {
    let shape = Some(part.shape.iter().copied().map(Dim::Fixed).collect());
    Port { name: part.name.clone(), dtype: Some(dtype), type_name: dtype.to_string(), shape, index_limit: None }
}

/// The plan's tensor in the shader's own kind of float, and the bytes of its buffer.
fn fit(module: &Module, inner: &TypeInner, mut part: Part) -> Result<(Vec<Part>, usize)> {
    // Integers may hold anything, such as four packed bytes.
    if let Some(own) = element(module, inner).filter(|own| own.is_float()) {
        ensure!(part.dtype.is_float(), "the shader has it as {own}, not {}", part.dtype);
        part.dtype = own;
    }
    let bytes = Tensor::byte_len(part.dtype, &part.shape)?.next_multiple_of(WORD);
    let given = format!("{} {:?} takes {bytes} bytes", part.dtype, part.shape);
    if let TypeInner::Array { base, stride, .. } = *inner {
        let padded = module.types[base].inner.size(module.to_ctx()) != stride;
        ensure!(!padded || part.shape.last() == Some(&4), "WGSL pads each vec3 to four numbers; end the shape with 4");
    }
    let least = (inner.size(module.to_ctx()) as usize).next_multiple_of(WORD);
    match *inner {
        TypeInner::Array { size: ArraySize::Dynamic, stride, .. } => {
            ensure!(bytes.is_multiple_of(stride as usize), "{given}, which is no whole number of {stride}-byte items");
        }
        _ if inner.is_dynamically_sized(&module.types) => ensure!(bytes >= least, "{given}, but it needs {least}"),
        _ if bytes != least => bail!("{given}, but its type there takes {least}"),
        _ => {}
    }
    Ok((vec![part], bytes))
}

/// The type of every number in a variable, where they all have one.
fn element(module: &Module, inner: &TypeInner) -> Option<DType> {
    match inner {
        TypeInner::Array { base, .. } => element(module, &module.types[*base].inner),
        TypeInner::Struct { members, .. } => {
            let each = members.iter().map(|member| element(module, &module.types[member.ty].inner));
            each.reduce(|one, other| one.filter(|_| one == other))?
        }
        TypeInner::Atomic(scalar) => dtype(*scalar),
        other => dtype(other.scalar()?),
    }
}

/// The tensors of a variable whose type says all: a number, a vector, or a struct of those.
fn plain_parts(module: &Module, inner: &TypeInner, name: &str) -> Option<Vec<Part>> {
    let one = |scalar, shape| Some(vec![Part { name: name.into(), offset: 0, dtype: dtype(scalar)?, shape }]);
    match inner {
        TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => one(*scalar, Vec::new()),
        TypeInner::Vector { size, scalar } => one(*scalar, vec![*size as usize]),
        TypeInner::Struct { members, .. } => {
            let mut parts = Vec::new();
            for member in members {
                let name = format!("{name}.{}", member.name.as_ref()?);
                let own = plain_parts(module, &module.types[member.ty].inner, &name)?;
                parts.extend(own.into_iter().map(|part| Part { offset: part.offset + member.offset as usize, ..part }));
            }
            Some(parts)
        }
        _ => None,
    }
}

fn dtype(scalar: Scalar) -> Option<DType> {
    let of_kind = match scalar.kind {
        ScalarKind::Float => [DType::F16, DType::F32, DType::F64],
        ScalarKind::Uint => [DType::U16, DType::U32, DType::U64],
        ScalarKind::Sint => [DType::I16, DType::I32, DType::I64],
        _ => return None,
    };
    of_kind.into_iter().find(|dtype| dtype.size() == usize::from(scalar.width))
}
