//! Puts the thread's floating-point unit in IEEE 754's default mode.
//!
//! A host program may flush subnormals or round another way: audio code and libraries built with
//! `-ffast-math` do, and a new thread inherits the mode of its parent. Generated code, the
//! interpreter and constant folding must not follow it.

#![allow(unsafe_code)]

/// While it lives, this thread keeps subnormals, rounds to nearest, and traps on nothing.
#[must_use = "the mode ends when this is dropped"]
pub struct IeeeMode {
    /// The mode to go back to, if it was another.
    former: Option<register::Word>,
    /// The mode belongs to the thread, so this is not `Send`.
    _thread: std::marker::PhantomData<*const ()>,
}

impl IeeeMode {
    /// Enters the mode.
    pub fn enter() -> IeeeMode {
        let former = Some(register::read()).filter(|word| word & register::MODE != register::IEEE);
        if let Some(word) = former {
            register::write(word & !register::MODE | register::IEEE);
        }
        IeeeMode { former, _thread: std::marker::PhantomData }
    }
}

impl Drop for IeeeMode {
    fn drop(&mut self) {
        self.former.into_iter().for_each(register::write);
    }
}

/// MXCSR.
#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    pub(super) type Word = u32;
    /// Denormals-are-zero, the masks of the six traps, the rounding, and flush-to-zero.
    pub(super) const MODE: Word = 0xFFC0;
    pub(super) const IEEE: Word = 0x1F80;

    pub(super) fn read() -> Word {
        let mut word = 0;
        // SAFETY: the instruction only stores four bytes, to a local of that size.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut word, options(nostack)) };
        word
    }

    pub(super) fn write(word: Word) {
        // SAFETY: no reserved bit is set. The mode is the one that Rust assumes, or else the one
        // in which the caller already ran.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const word, options(nostack)) };
    }
}

/// FPCR.
#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    pub(super) type Word = u64;
    /// Every field of the register is a departure from the default.
    pub(super) const MODE: Word = !0;
    pub(super) const IEEE: Word = 0;

    pub(super) fn read() -> Word {
        let word;
        // SAFETY: the instruction only reads a register that user code may read.
        unsafe { asm!("mrs {}, fpcr", out(reg) word, options(nostack)) };
        word
    }

    pub(super) fn write(word: Word) {
        // SAFETY: the mode is the one that Rust assumes, or else the one in which the caller
        // already ran.
        unsafe { asm!("msr fpcr, {}", in(reg) word, options(nostack)) };
    }
}

/// Other processors have no CPU device, and their mode is left alone.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub(super) type Word = u8;
    pub(super) const MODE: Word = !0;
    pub(super) const IEEE: Word = 0;

    pub(super) fn read() -> Word {
        IEEE
    }

    pub(super) fn write(_: Word) {}
}
