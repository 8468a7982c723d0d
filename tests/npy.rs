//! `.npy` files as NumPy saves them. Each is built here, byte by byte.

use std::fs;

use tempfile::NamedTempFile;
use trilby::npy::{self, Destination, Reading};
use trilby::{AnyArray, Array, Array2, Array3, Constant, Element, Scalar, Type};
use trilby::{bf16, f8e4m3, f8e5m2, f16, float2, float3};

trilby::element! {
    struct Inner {
        tag: u8,
        at: float2,
    }
}

trilby::element! {
    struct Outer {
        id: i16,
        inner: Inner,
        grid: [[u8; 3]; 2],
    }
}

fn framed(version: u8, header: &[u8], data: &[u8]) -> Vec<u8> {
    let length = (header.len() as u32 + 3).to_le_bytes();
    let length = &length[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], length, header, b"  \n", data].concat()
}

fn header(descr: &str, fortran: &str, shape: &str) -> String {
    format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}")
}

fn saved(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    framed(1, header(descr, "False", shape).as_bytes(), data)
}

fn on_disk(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    file
}

/// The elements and the notes, or the error.
fn load<T: Element, const N: usize>(bytes: &[u8]) -> Result<(Vec<T>, String), String> {
    load_as::<T, N>(bytes, Reading::Declared)
}

fn load_as<T: Element, const N: usize>(
    bytes: &[u8],
    reading: Reading,
) -> Result<(Vec<T>, String), String> {
    let loaded = npy::load_array_as(on_disk(bytes), &T::ty(), N, reading);
    let loaded = loaded.map_err(|error| error.to_string())?;
    let array = Array::<T, N>::try_from(loaded.contents).unwrap();
    Ok((array.to_vec().unwrap(), loaded.notes.join("; ")))
}

#[track_caller]
fn refused<T: Element, const N: usize>(bytes: &[u8], cause: &str) {
    let message = load::<T, N>(bytes).err().expect("it is refused");
    assert!(message.contains(cause), "{message}");
}

fn bytes<T: Element>(values: &[T]) -> Vec<u8> {
    Array::from_slice(values).unwrap().bytes().unwrap().to_vec()
}

fn written(array: &AnyArray) -> Vec<u8> {
    let file = on_disk(b"old");
    array.save_npy(&file).unwrap();
    fs::read(file).unwrap()
}

#[test]
fn every_number_type_converts_to_every_other_in_both_byte_orders() {
    let stored = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"];
    let scalars = ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "f32", "f64"];
    let scalars = scalars.map(|name| Scalar::from_name(name).unwrap());
    for (descr, from) in stored.into_iter().zip(scalars) {
        for order in ['<', '>'] {
            let mut data = vec![0; from.size() as usize];
            Constant::int(from, 100).write(&mut data);
            if order == '>' {
                data.reverse();
            }
            let file = on_disk(&saved(&format!("'{order}{descr}'"), "()", &data));
            for to in scalars {
                let loaded = npy::load_value(&file, &to.into()).unwrap();
                assert_eq!(loaded.contents, [Constant::int(to, 100)], "{order}{descr}");
                let note = (from != to).then(|| format!("converted from {from} to {to}"));
                assert_eq!(loaded.notes, Vec::from_iter(note));
            }
        }
    }
    let converted = (vec![1.0, 0.0], "converted from bool to f32".into());
    assert_eq!(load::<f32, 1>(&saved("'|b1'", "(2,)", &[1, 0])), Ok(converted));
}

#[test]
fn an_integer_must_fit_exactly() {
    let longs = saved("'<i8'", "(2, 2)", &bytes(&[0i64, 255, 256, -1]));
    refused::<u8, 2>(&longs, "at index [1, 0] it holds 256i64, which does not fit `u8`");
    refused::<u64, 2>(&longs, "at index [1, 1] it holds -1i64");
    let double = |value: f64| saved("'<f8'", "(1,)", &value.to_le_bytes());
    refused::<i32, 1>(&double(2.5), "2.5f64, which is not a whole number");
    refused::<i32, 1>(&double(f64::NAN), "not a whole number");
    refused::<i32, 1>(&double(f64::INFINITY), "not a whole number");
    refused::<i64, 1>(&double(2f64.powi(63)), "does not fit `i64`");
    assert_eq!(load::<i64, 1>(&double(-(2f64.powi(63)))).unwrap().0, [i64::MIN]);
    let odd = saved("'<u8'", "(1,)", &bytes(&[(1u64 << 53) + 1]));
    assert_eq!(load::<i64, 1>(&odd).unwrap().0, [(1 << 53) + 1]);
}

#[test]
fn fortran_order_covers_the_lanes_too() {
    let data = bytes(&[0f32, 6., 2., 8., 4., 10., 1., 7., 3., 9., 5., 11.]);
    let file = framed(1, header("'<f4'", "True", "(2, 3, 2)").as_bytes(), &data);
    let counted: Vec<f32> = (0..12u8).map(f32::from).collect();
    assert_eq!(load::<f32, 3>(&file).unwrap().0, counted);
    assert_eq!(bytes(&load::<float2, 2>(&file).unwrap().0), bytes(&counted));
    refused::<float3, 2>(&file, "`Array2<float3>` needs rank 3 and shape (height, width, 3)");
    refused::<f32, 1>(&file, "it has rank 3 and shape (2, 3, 2), and `Array<f32>` needs rank 1");
    refused::<f32, 1>(&saved("'<f4'", "()", &data[..4]), "rank 0");
}

#[test]
fn empty_arrays_keep_their_shape() {
    let file = on_disk(&saved("'>f8'", "(3, 0)", &[]));
    let array = Array2::<i32>::load_npy(&file).unwrap();
    assert_eq!(array.shape(), [3, 0]);
    assert_eq!(Array2::<i32>::load_npy(on_disk(&written(&array))).unwrap().shape(), [3, 0]);
}

#[test]
fn every_version_has_its_own_encoding() {
    let ty = Type::structure("Accent", [("é", Type::I32)]);
    let text = header("[('é', '<i4')]", "False", "()");
    let latin1: Vec<_> = text.chars().map(|letter| letter as u8).collect();
    for (version, header) in [(1, &latin1[..]), (2, &latin1), (3, text.as_bytes())] {
        let file = on_disk(&framed(version, header, &[7, 0, 0, 0]));
        assert_eq!(npy::load_value(file, &ty).unwrap().contents, [7.into()]);
    }
    refused::<i32, 1>(&framed(4, &latin1, &[]), "format version is 4.0");
}

trilby::element! {
    #[derive(Debug, PartialEq)]
    struct Small {
        scale: bf16,
        weights: [f8e4m3; 2],
        slope: f8e5m2,
        count: u8,
    }
}

#[test]
fn small_floats_come_as_other_numbers_or_from_ml_dtypes() {
    let one = |descr, data: &[u8]| saved(descr, "(1,)", data);
    let (value, plain) = (bf16::from_f32(1.5), String::new());
    for descr in ["'<V2'", "'|V2'"] {
        assert_eq!(load::<bf16, 1>(&one(descr, &[0xC0, 0x3F])), Ok((vec![value], plain.clone())));
    }
    assert_eq!(load::<bf16, 1>(&one("'<f2'", &bytes(&[f16::from_f32(1.5)]))).unwrap().0, [value]);
    assert_eq!(load::<f32, 1>(&one("'<V2'", &[0xC0, 0x3F])).unwrap().0, [1.5]);
    assert_eq!(load::<f8e5m2, 1>(&one("'<f1'", &[0x3C])), Ok((vec![f8e5m2::from_f32(1.0)], plain)));
    let saturated = load::<f8e4m3, 1>(&one("'<f4'", &bytes(&[1e9f32]))).unwrap().0;
    assert_eq!(saturated[0].to_f32(), 448.0);

    // The same header stands for float8_e4m3fnuz, where this byte is 0.75.
    let nameless = one("'<V1'", &[0x3C]);
    refused::<f8e4m3, 1>(&nameless, "if they are float8_e4m3fn, which is `f8e4m3`, give `bits:");
    refused::<f8e5m2, 1>(&nameless, "any of its one-byte types");
    refused::<f32, 1>(&nameless, "any of its one-byte types");
    assert_eq!(load_as::<f8e4m3, 1>(&nameless, Reading::Bits).unwrap().0[0].to_f32(), 1.5);
    assert_eq!(load_as::<f8e5m2, 1>(&nameless, Reading::Bits).unwrap().0[0].to_f32(), 1.0);
    assert_eq!(load_as::<f32, 1>(&nameless, Reading::Bits).unwrap().0, [1.5]);
}

#[test]
fn integers_for_a_small_float_need_a_reading() {
    let (short, byte) = (saved("'<u2'", "(1,)", &[0, 0x40]), saved("'|u1'", "(1,)", &[0x40]));
    for choice in ["`bits:FILE.npy`", "`Reading::Bits`", "`numbers:FILE.npy`", "`Reading::Numbers`"]
    {
        refused::<bf16, 1>(&short, choice);
        refused::<f8e4m3, 1>(&byte, choice);
        refused::<f8e5m2, 1>(&byte, choice);
    }
    refused::<Small, 1>(&saved("[('scale', '<u2')]", "(0,)", &[]), "field `scale` has type `<u2`");
    let read = |file: &[u8], reading| load_as::<bf16, 1>(file, reading).map(|it| it.0[0].to_f32());
    assert_eq!(
        [Reading::Bits, Reading::Numbers].map(|it| read(&short, it)),
        [Ok(2.0), Ok(16384.0)]
    );
    assert_eq!(read(&saved("'>i2'", "(1,)", &[0xC0, 0]), Reading::Bits), Ok(-2.0));
    assert_eq!(read(&byte, Reading::Declared), Ok(64.0));
    assert!(read(&byte, Reading::Bits).unwrap_err().contains("not as wide as the bits of `bf16`"));
}

/// Every pattern of bits, NaNs included, under the headers that version 0.1.0 wrote.
#[test]
fn small_floats_saved_as_plain_integers_open_whole_as_bits() {
    fn opens<T: Element>(descr: &str, data: &[u8]) {
        let file = saved(descr, &format!("({}, )", data.len() / size_of::<T>()), data);
        let (elements, notes) = load_as::<T, 1>(&file, Reading::Bits).unwrap();
        assert!(bytes(&elements) == data && notes.is_empty(), "{descr}");
        let again = written(&Array::from_slice(&elements).unwrap());
        assert!(bytes(&load::<T, 1>(&again).unwrap().0) == data, "{descr}");
    }
    let all = bytes(&Vec::from_iter(0..=u16::MAX));
    opens::<bf16>("'<u2'", &all);
    opens::<f8e4m3>("'|u1'", &all[..512]);
    opens::<f8e5m2>("'|u1'", &all[..512]);
    let fields =
        "[('scale', '<u2'), ('weights', '|u1', (2,)), ('slope', '|u1'), ('count', '|u1'), ]";
    opens::<Small>(fields, &all[..6 * 9000]);
}

#[test]
fn small_floats_are_saved_under_their_names() {
    let file = written(&Array::from([[f8e5m2::from_f32(1.0); 2]]));
    assert!(String::from_utf8_lossy(&file).contains("[('f8e5m2', '|u1'), ]"));
    for reading in [Reading::Declared, Reading::Bits, Reading::Numbers] {
        assert_eq!(load_as::<f8e4m3, 2>(&file, reading).unwrap().0, [f8e4m3::from_f32(1.0); 2]);
    }
    let converted = (vec![float2(1.0, 1.0)], "converted from f8e5m2 to f32".into());
    assert_eq!(load::<float2, 1>(&file), Ok(converted));
    let file = written(&Array::<Small>::new(1).unwrap());
    let fields = "('scale', [('bf16', '<u2'), ]), ('weights', [('f8e4m3', '|u1'), ], (2,))";
    assert!(String::from_utf8_lossy(&file).contains(fields));
}

#[test]
fn every_spelling_of_a_header_gives_the_same_element() {
    let at = "('at', '<f4', (2,))";
    let brackets = "(".repeat(30);
    for fields in [
        format!("(('Title', 'tag'), '|u1'), {at}"),
        "((1.5, 'tag'), '|u1'), (('tag', 'at'), '<f4', (2,))".into(),
        "(u'tag', '<u1'), (u'at', '<f4', (2L,))".into(),
        "('tag', 'u1'),\n ('at', '=f4', 2)".into(),
        "('tag', '|u1'), ('at', ('|f4', (2,)))".into(),
        format!("['tag', '|u1'], {at}, (\"it's {brackets} '<f1'\", '<U0')"),
        format!("('tag', '|u1'), {at}, ('shape 99999999999999999999999', '<f4', (0,))"),
        format!("('tag', '|u1'), {at}, ('t', '<M8[10s]'), ('d', '<m8'), ('none', [])"),
    ] {
        let data = [&[9][..], &bytes(&[1f32, 2.0]), &[0; 16]].concat();
        let text = format!("{{'shape': (1L,), 'fortran_order': False, 'descr': [{fields}]}}");
        let loaded = load::<Inner, 1>(&framed(1, text.as_bytes(), &data)).expect(&fields).0;
        assert_eq!((loaded[0].tag, loaded[0].at), (9, float2(1.0, 2.0)), "{fields}");
    }
    let nested = saved(
        "[('id', '<i2'), ('inner', [('tag', '|u1'), ('at', '<f4', (2,))]), ('grid', ('|u1', (3,)), (2,))]",
        "(1,)",
        &[7; 17],
    );
    assert_eq!(load::<Outer, 1>(&nested).unwrap().0[0].grid, [[7; 3]; 2]);
}

#[test]
fn fields_match_by_name_whatever_their_layout() {
    let inner = Inner { tag: 9, at: float2(1.0, 2.0) };
    let right = bytes(&[Outer { id: -2, inner, grid: [[1, 2, 3], [4, 5, 6]] }]);
    let at = bytes(&[1f32, 2.0]);
    let packed = saved(
        "[('id', '<i2'), ('inner', [('tag', '|u1'), ('at', '<f4', (2,))]), ('grid', '|u1', (2, 3))]",
        "(1,)",
        &[&[0xFE, 0xFF, 9][..], &at, &[1, 2, 3, 4, 5, 6]].concat(),
    );
    let shuffled = saved(
        "[('grid', '|u1', (2, 3)), ('', '|V2'), ('name', '|S2'), \
          ('inner', [('at', [('y', '<f4'), ('x', '<f4')]), ('tag', '|u1')]), ('id', '>i4')]",
        "(1,)",
        &[&b"\x01\x02\x03\x04\x05\x06??ab"[..], &at[4..], &at[..4], b"\x09\xFF\xFF\xFF\xFE"]
            .concat(),
    );
    let fields = |file| {
        let loaded = npy::load_array(on_disk(file), &Outer::ty(), 1).unwrap();
        let leaves = |bytes: &[u8]| -> Vec<_> {
            Outer::ty()
                .leaves()
                .iter()
                .map(|&(ty, at)| Constant::read(ty, &bytes[at as usize..]))
                .collect()
        };
        assert_eq!(leaves(&loaded.contents.bytes().unwrap()), leaves(&right));
        (loaded.notes, written(&loaded.contents))
    };
    let (notes, aligned) = fields(&packed);
    assert!(notes.is_empty());
    assert!(fields(&aligned).0.is_empty());
    assert!(String::from_utf8_lossy(&aligned).contains("[('id', '<i2'), ('', '|V2'), ('inner', "));
    let (notes, again) = fields(&shuffled);
    assert_eq!(again, aligned);
    let left_out = "left out field `name`, which `Outer` does not have";
    assert_eq!(notes, ["converted field `id` from i32 to i16", left_out]);
}

#[test]
fn a_struct_that_does_not_match_names_the_field() {
    let with = |descr| saved(descr, "(1,)", &[0x7F; 32]);
    refused::<Inner, 1>(&with("[('tag', '|u1'), ('pos', '<f4', (2,))]"), "no field `at`");
    refused::<Inner, 1>(
        &with("[('tag', '|u1'), ('at', '<f4', (3,))]"),
        "field `at` has an axis of 3",
    );
    refused::<Inner, 1>(
        &with("[('tag', '<i2'), ('at', '<f4', (2,))]"),
        "field `tag` holds 32639i16",
    );
    refused::<Inner, 1>(&with("'<f4'"), "needs a structured array");
    refused::<f32, 1>(&with("[('x', '<f4')]"), "it is a structured array");
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let of = |descr| saved(descr, "(1,)", &[0; 32]);
    let deep = "[".repeat(30_000);
    for (file, cause) in [
        (Vec::new(), "it is empty"),
        (b"PK\x03\x04 and so on".into(), ".npz"),
        (b"\x80\x04\x95 and so on".into(), "pickle"),
        (b"1,2,3\n4,5,6\n".into(), "not a .npy file"),
        (of("'|O'"), "pickled Python objects"),
        (of("'<c8'"), "complex numbers"),
        (of("'<U3'"), "strings"),
        (of("'<M8[s]'"), "dates"),
        (of("'<f16'"), "long doubles"),
        (of("'<q9'"), "the type `<q9`"),
        (of("'<f4"), "header is damaged"),
        (of(&deep), "nests"),
        // A parser that backtracks would take years over these.
        (of(&("[".repeat(60) + "x" + &"]".repeat(60))), "header is damaged"),
        (of(&("(".repeat(60) + "'<c8'" + &")".repeat(60))), "complex numbers"),
        (
            saved("'<f4'", "(2000000000,)", &[0; 4]),
            "promises 8000000000 bytes of data, and 4 follow",
        ),
        (saved("'<f4'", "(4294967296, 4294967296)", &[]), "more elements than any file"),
        (b"\x93NUMPY\x02\x00\xFF\xFF\xFF\xFF{".into(), "header claims 4294967295 bytes"),
    ] {
        refused::<f32, 1>(&file, cause);
    }
    let whole = saved("'<f4'", "(2,)", &[0; 8]);
    for length in 1..whole.len() {
        refused::<f32, 1>(&whole[..length], "cut short");
    }
}

#[test]
fn a_rank_past_the_limit_is_refused() {
    let file = on_disk(&saved("'<i4'", "(1,)", &[0; 4]));
    let message = npy::load_array(file, &Type::I32, 5).err().unwrap().to_string();
    assert!(message.contains("at most 4 axes, and not 5"), "{message}");
}

#[test]
fn a_damaged_header_never_panics() {
    let whole = written(&Array3::<Outer>::new([2, 1, 2]).unwrap());
    let mut rng = fastrand::Rng::with_seed(3);
    let mut errors = 0;
    for _ in 0..1000 {
        let mut file = whole.clone();
        let position = rng.usize(..file.len() - 4 * size_of::<Outer>());
        file[position] = *rng.choice(b"0123456789(),'[]{}<>|Vfiu -\xFF").unwrap();
        errors += usize::from(load::<Outer, 3>(&file).is_err());
    }
    assert!(errors > 500, "{errors}");
}

#[test]
fn a_file_changes_only_when_all_is_written() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.npy");
    fs::write(&path, "old").unwrap();
    let destination = Destination::new(&path).unwrap();
    let half_way = |file: &mut dyn std::io::Write| {
        file.write_all(&[0; 100_000])?;
        Err(std::io::ErrorKind::StorageFull.into())
    };
    assert!(destination.stage(half_way).is_err());
    drop(npy::stage(&Array::from([1]), &destination).unwrap());
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    for path in
        [directory.path(), &directory.path().join("none/a.npy"), &directory.path().join("b/")]
    {
        assert!(Destination::new(path).unwrap_err().to_string().contains("cannot be written"));
    }
}

#[cfg(unix)]
#[test]
fn saving_keeps_links_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let directory = tempfile::tempdir().unwrap();
    let [file, link] = ["file.npy", "link.npy"].map(|name| directory.path().join(name));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&file, &link).unwrap();
    Array::from([5]).save_npy(&link).unwrap();
    assert!(link.is_symlink());
    assert_eq!(Array::<i32>::load_npy(&file).unwrap().to_vec().unwrap(), [5]);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

/// What is in the directory at any moment is what a kill at that moment would leave.
#[cfg(target_os = "linux")]
#[test]
fn a_file_that_is_being_written_has_no_name() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.npy");
    fs::write(&path, "old").unwrap();
    let state = || (fs::read_dir(&directory).unwrap().count(), fs::read(&path).unwrap());
    let destination = Destination::new(&path).unwrap();
    let staged = destination.stage(|file| {
        file.write_all(&[1; 100_000])?;
        assert_eq!(state(), (1, b"old".into()));
        Ok(())
    });
    assert_eq!(state(), (1, b"old".into()));
    staged.unwrap().commit().unwrap();
    assert_eq!(state(), (1, vec![1; 100_000]));
}
