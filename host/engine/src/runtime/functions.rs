//! The machine code of single functions, kept from one compilation for the next.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Mutex;

use tokio_util::bytes::{Buf, BufMut, Bytes};

/// Cranelift's keys cover a function, its own settings and the processor.
#[derive(Debug, Default)]
pub struct Functions {
    earlier: HashMap<Bytes, Bytes>,
    added: Mutex<Vec<(Bytes, Bytes)>>,
    reused: Mutex<HashMap<Bytes, Bytes>>,
}

impl Functions {
    /// `stored` is from [`Self::to_store`].
    pub fn new(mut stored: Bytes) -> Self {
        let mut field = || {
            let length = stored.try_get_u32().ok()? as usize;
            (length <= stored.len()).then(|| stored.split_to(length))
        };
        Self { earlier: std::iter::from_fn(|| field().zip(field())).collect(), ..Self::default() }
    }

    /// Those of this compilation, unless nearly all were there before.
    pub fn to_store(&self) -> Option<Vec<u8>> {
        let (added, reused) = (self.added.lock().unwrap(), self.reused.lock().unwrap());
        // Writing them all would take longer than compiling a few again.
        (added.len() > reused.len() / 100).then(|| {
            let mut stored = Vec::new();
            for field in added.iter().flat_map(|(key, code)| [key, code]).chain(reused.iter().flat_map(<[_; 2]>::from))
            {
                stored.put_u32(field.len() as u32);
                stored.put_slice(field);
            }
            stored
        })
    }
}

impl wasmtime::CacheStore for Functions {
    fn get(&self, key: &[u8]) -> Option<Cow<'_, [u8]>> {
        let (key, code) = self.earlier.get_key_value(key)?;
        self.reused.lock().unwrap().insert(key.clone(), code.clone());
        Some(Cow::Borrowed(code))
    }

    fn insert(&self, key: &[u8], code: Vec<u8>) -> bool {
        self.added.lock().unwrap().push((key.to_vec().into(), code.into()));
        true
    }
}

#[cfg(test)]
mod tests {
    use wasmtime::CacheStore;

    use super::*;

    #[test]
    fn only_what_the_last_compilation_used_is_kept() {
        let first = Functions::default();
        first.insert(b"kept", b"code".to_vec());
        first.insert(b"dropped", b"more code".to_vec());
        let second = Functions::new(first.to_store().unwrap().into());
        assert_eq!(second.get(b"kept").as_deref(), Some(&b"code"[..]));
        assert_eq!(second.to_store(), None);

        second.insert(b"new", Vec::new());
        let third = Functions::new(second.to_store().unwrap().into());
        assert_eq!([&b"kept"[..], b"new", b"dropped"].map(|key| third.get(key).is_some()), [true, true, false]);
    }
}
