import FoundationEssentials
import NearbyPlatform
import NearbyPlatformStorage

/// One entry of a ZIP archive, which encodes its own header, trailer and directory record. `ZipStream` uses
/// it. The length of every record is known before any content is read, so a browser can show progress and
/// resume.
///
/// A file's checksum can therefore only follow its content. Streaming readers allow that only after deflated
/// data, which marks its own end. So a file is written as deflate's uncompressed blocks (RFC 1951, 3.2.4).
struct ZipMember {
  /// The type of a member. The raw value is the type bits of a Unix file mode.
  enum Kind: UInt32 {
    case file = 0o100000
    case folder = 0o040000
    case link = 0o120000
  }

  /// The value of a 32-bit field whose real value is in the ZIP64 extra field.
  static let overflow: Int64 = 0xFFFF_FFFF
  /// The most content that one uncompressed deflate block holds.
  static let blockBytes: Int64 = 0xFFFF

  let path: [UInt8]
  let kind: Kind
  let size: Int64
  let permissions: UInt16
  let modified: FileTime
  /// The target of a symlink, which is stored as the member's content. It is empty for other kinds.
  var target: [UInt8] = []

  /// The size of the content in the archive. Each deflate block of a file adds a header of 5 bytes.
  private var packedSize: Int64 { kind == .file ? size + 5 * (size / Self.blockBytes + 1) : size }
  private var isLarge: Bool { packedSize >= Self.overflow }
  private var name: [UInt8] { kind == .folder ? path + [UInt8(ascii: "/")] : path }

  /// The CRC-32 before any file content is read: that of a symlink's target, and otherwise zero.
  var initialChecksum: UInt32 { target.withUnsafeBytes { crc32(continuing: 0, $0) } }

  /// The number of bytes from the start of the member's header to the end of its trailer.
  var length: Int64 {
    Int64(header.count) + (kind == .file ? packedSize + Int64(trailer(checksum: 0).count) : 0)
  }

  /// The local file header. For a folder or a symlink, these bytes are the whole member. A file continues
  /// with its blocks and its trailer.
  var header: [UInt8] {
    let extra: [UInt8] = timeField + (isLarge ? Self.zip64Field([0, 0]) : [])
    let stated: Int64 = isLarge ? Self.overflow : Int64(target.count)
    let parts: [[UInt8]] = [
      littleEndian(0x0403_4B50, 4),
      commonFields(checksum: initialChecksum, sizes: (stated, stated), isZip64: isLarge),
      littleEndian(extra.count, 2), name, extra, target,
    ]
    return Array(parts.joined())
  }

  /// Returns the header of a deflate block with `count` bytes of content. The first block that is not full is
  /// marked as the file's last, and may be empty.
  static func blockHeader(count: Int64) -> [UInt8] {
    [count < blockBytes ? 1 : 0] + littleEndian(count, 2) + littleEndian(~count, 2)
  }

  /// Returns the data descriptor, which follows a file's content and gives its checksum and sizes.
  func trailer(checksum: UInt32) -> [UInt8] {
    let width: Int = isLarge ? 8 : 4
    return littleEndian(0x0807_4B50, 4) + littleEndian(checksum, 4) + littleEndian(packedSize, width)
      + littleEndian(size, width)
  }

  /// Returns the member's record in the central directory. `offset` is the position of its header in the
  /// archive.
  func listing(checksum: UInt32, offset: Int64) -> [UInt8] {
    // If one field overflows, all three go into the extra field. Info-ZIP misreads a partial extra field that
    // follows a member of exactly the overflow size.
    let isZip64: Bool = isLarge || offset >= Self.overflow
    let extra: [UInt8] = timeField + (isZip64 ? Self.zip64Field([size, packedSize, offset]) : [])
    // The upper half is the Unix mode, and 0x10 is the MS-DOS attribute for a folder.
    let attributes: UInt32 = (kind.rawValue | UInt32(permissions)) << 16 | (kind == .folder ? 0x10 : 0)
    let parts: [[UInt8]] = [
      littleEndian(0x0201_4B50, 4), Self.madeBy,
      commonFields(
        checksum: checksum, sizes: isZip64 ? (Self.overflow, Self.overflow) : (packedSize, size),
        isZip64: isZip64),
      littleEndian(extra.count, 2), littleEndian(0, 6), littleEndian(attributes, 4),
      littleEndian(isZip64 ? Self.overflow : offset, 4),
      name, extra,
    ]
    return Array(parts.joined())
  }

  /// Returns the records that end an archive of `count` members, whose central directory occupies the byte
  /// range `directory`. The ZIP64 end record and its locator are included only if a field overflows.
  static func ending(count: Int, directory: Range<Int64>) -> [UInt8] {
    let length: Int64 = directory.upperBound - directory.lowerBound
    var parts: [[UInt8]] = []
    if count >= 0xFFFF || directory.upperBound >= overflow {
      parts = [
        littleEndian(0x0606_4B50, 4), littleEndian(44, 8), madeBy, littleEndian(45, 2), littleEndian(0, 8),
        littleEndian(count, 8),
        littleEndian(count, 8), littleEndian(length, 8), littleEndian(directory.lowerBound, 8),
        littleEndian(0x0706_4B50, 4), littleEndian(0, 4), littleEndian(directory.upperBound, 8),
        littleEndian(1, 4),
      ]
    }
    parts += [
      littleEndian(0x0605_4B50, 4), littleEndian(0, 4), littleEndian(min(count, 0xFFFF), 2),
      littleEndian(min(count, 0xFFFF), 2),
      littleEndian(min(length, overflow), 4), littleEndian(min(directory.lowerBound, overflow), 4),
      littleEndian(0, 2),
    ]
    return Array(parts.joined())
  }

  /// The "version made by" field: ZIP 4.5 on Unix, which makes readers treat the attributes as a file mode.
  private static let madeBy: [UInt8] = [45, 3]

  /// Returns the fields that the local header and the directory record share, from "version needed" to the
  /// length of the name.
  private func commonFields(checksum: UInt32, sizes: (packed: Int64, whole: Int64), isZip64: Bool) -> [UInt8]
  {
    let isUTF8: Bool = String(validating: path, as: UTF8.self) != nil
    let trailerFlag: Int = kind == .file ? 1 << 3 : 0
    let flags: Int = trailerFlag | (isUTF8 ? 1 << 11 : 0)
    // Method 8 is deflate, and method 0 is stored.
    let method: Int = kind == .file ? 8 : 0
    let parts: [[UInt8]] = [
      littleEndian(isZip64 ? 45 : 20, 2), littleEndian(flags, 2), littleEndian(method, 2),
      littleEndian(dosTime, 4),
      littleEndian(checksum, 4),
      littleEndian(sizes.packed, 4), littleEndian(sizes.whole, 4), littleEndian(name.count, 2),
    ]
    return Array(parts.joined())
  }

  /// The modification time in MS-DOS format, for programs that ignore the extended timestamp. The format has
  /// no time zone, and covers the years from 1980 to 2107.
  private var dosTime: Int {
    guard let time = LocalTime(secondsSince1970: modified.seconds) else { return 0 }
    let fields: [(value: Int, shift: Int)] = [
      (min(max(time.year - 1980, 0), 127), 25), (time.month, 21), (time.day, 16), (time.hour, 11),
      (time.minute, 5), (time.second / 2, 0),
    ]
    return fields.reduce(0) { $0 | $1.value << $1.shift }
  }

  /// The "extended timestamp" extra field, which gives the modification time in UTC seconds.
  private var timeField: [UInt8] {
    littleEndian(0x5455, 2) + littleEndian(5, 2) + [1] + littleEndian(Int32(clamping: modified.seconds), 4)
  }

  private static func zip64Field(_ values: [Int64]) -> [UInt8] {
    littleEndian(1, 2) + littleEndian(values.count * 8, 2) + values.flatMap { littleEndian($0, 8) }
  }
}

/// Returns the lowest `width` bytes of `value`, least significant first. `width` is at most 8.
private func littleEndian(_ value: some BinaryInteger, _ width: Int) -> [UInt8] {
  withUnsafeBytes(of: Int64(value).littleEndian) { Array($0.prefix(width)) }
}
