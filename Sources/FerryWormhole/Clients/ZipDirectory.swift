import FerryHome
import NearbyPlatform

/// The list of a ZIP archive's members, from the central directory at its end. `ZipFolder` unpacks them.
///
/// The archive is untrusted. Parsing checks only its structure, and takes memory in proportion to the
/// directory, whose size is limited.
struct ZipDirectory {
  /// Returns the archive's bytes in a range, or fewer if the archive ends first.
  typealias Read = (_ offset: Int64, _ count: Int) throws -> [UInt8]

  struct Member {
    /// The path as the archive spells it. That of a folder ends with a slash.
    let path: [UInt8]
    /// The Unix file mode, or 0 if the archive has none.
    let mode: UInt16
    let isEncrypted: Bool
    let method: Int64
    let checksum: UInt32
    var size: Int64
    var packedSize: Int64
    /// The position of the member's own header.
    var offset: Int64
  }

  static let damaged = FerryError(.failed, "its ZIP archive is damaged")

  private static let endBytes: Int = 22
  private static let locatorBytes: Int = 20
  private static let longestComment: Int = 0xFFFF
  /// The value of a 32-bit field whose real value is in the ZIP64 extra field.
  private static let overflow: Int64 = 0xFFFF_FFFF
  private static let unixSystems: [Int64] = [3, 19]

  private(set) var members: [Member] = []

  init(archiveBytes: Int64, read: Read) throws {
    let (count, offset, length): (Int64, Int64, Int64) = try Self.place(
      archiveBytes: archiveBytes, read: read)
    guard count <= WormholeLimits.archiveMembers, length <= WormholeLimits.archiveDirectoryBytes else {
      throw FerryError(.failed, "a folder may have \(WormholeLimits.archiveMembers) files and folders")
    }
    guard offset <= archiveBytes - length else { throw Self.damaged }
    var fields = Fields(try read(offset, Int(length))[...])
    for _ in 0..<count { members.append(try Self.member(from: &fields)) }
  }

  /// Returns the position at which a member's content starts.
  static func start(of member: Member, read: Read) throws -> Int64 {
    let headerBytes: Int = 30
    var fields = Fields(try read(member.offset, headerBytes)[...])
    try fields.expect(signature: 0x0403_4B50)
    try fields.skip(22)
    return member.offset + Int64(headerBytes) + (try fields.number(2)) + (try fields.number(2))
  }

  /// Finds the end record, and returns what it or its ZIP64 form says about the directory.
  private static func place(archiveBytes: Int64, read: Read) throws -> (
    count: Int64, offset: Int64, length: Int64
  ) {
    let tailBytes = Int(min(archiveBytes, Int64(locatorBytes + endBytes + longestComment)))
    let tail: [UInt8] = try read(archiveBytes - Int64(tailBytes), tailBytes)
    guard
      let end = tail.indices.dropLast(endBytes - 1).last(where: {
        tail[$0...].starts(with: [0x50, 0x4B, 5, 6])
      })
    else { throw damaged }
    var locator = Fields(tail[..<end].suffix(locatorBytes))
    let isZip64: Bool = (try? locator.expect(signature: 0x0706_4B50)) != nil
    var fields = Fields(tail[end...])
    if isZip64 {
      try locator.skip(4)
      fields = Fields(try read(try locator.number(8), 56)[...])
      try fields.expect(signature: 0x0606_4B50)
    }
    try fields.skip(isZip64 ? 28 : 10)
    let count: Int64 = try fields.number(isZip64 ? 8 : 2)
    let length: Int64 = try fields.number(isZip64 ? 8 : 4)
    return (count, try fields.number(isZip64 ? 8 : 4), length)
  }

  private static func member(from fields: inout Fields) throws -> Member {
    try fields.expect(signature: 0x0201_4B50)
    let system: Int64 = try fields.number(2) >> 8
    try fields.skip(2)
    let flags: Int64 = try fields.number(2)
    let method: Int64 = try fields.number(2)
    try fields.skip(4)
    let checksum = UInt32(try fields.number(4))
    let packedSize: Int64 = try fields.number(4)
    let size: Int64 = try fields.number(4)
    let pathLength: Int64 = try fields.number(2)
    let extraLength: Int64 = try fields.number(2)
    let commentLength: Int64 = try fields.number(2)
    try fields.skip(4)
    let mode = UInt16(try fields.number(4) >> 16)
    let offset: Int64 = try fields.number(4)
    var member = Member(
      path: Array(try fields.take(pathLength)), mode: unixSystems.contains(system) ? mode : 0,
      isEncrypted: flags & 1 != 0, method: method, checksum: checksum, size: size, packedSize: packedSize,
      offset: offset)
    var extra = Fields(try fields.take(extraLength))
    try fields.skip(commentLength)
    while let tag = try? extra.number(2), let content = try? extra.take(try extra.number(2)) {
      guard tag == 1 else { continue }
      var large = Fields(content)
      if member.size == overflow { member.size = try large.number(8) }
      if member.packedSize == overflow { member.packedSize = try large.number(8) }
      if member.offset == overflow { member.offset = try large.number(8) }
    }
    return member
  }

  /// A reader of little-endian fields, which throws where the bytes end.
  private struct Fields {
    /// The largest number that a field may hold. Sums of a few of them cannot overflow.
    private static let largest: UInt64 = 1 << 60

    private var rest: ArraySlice<UInt8>

    init(_ bytes: ArraySlice<UInt8>) { rest = bytes }

    mutating func take(_ count: Int64) throws -> ArraySlice<UInt8> {
      guard count <= rest.count else { throw damaged }
      defer { rest = rest.dropFirst(Int(count)) }
      return rest.prefix(Int(count))
    }

    mutating func skip(_ count: Int64) throws { _ = try take(count) }

    mutating func number(_ width: Int64) throws -> Int64 {
      let value: UInt64 = try take(width).reversed().reduce(0) { $0 << 8 | UInt64($1) }
      guard value <= Self.largest else { throw damaged }
      return Int64(value)
    }

    mutating func expect(signature: Int64) throws {
      guard try number(4) == signature else { throw damaged }
    }
  }
}
