import NearbyPlatform
import NearbyWire

/// The names to try for an item: its own, a plainer one if that is forbidden, then `name (1).ext`, ….
struct NameCandidates {
  private(set) var current: [UInt8]
  private var base: [UInt8]
  private let isFolder: Bool
  private var number: Int = 0
  private var simplifications: Int = 0

  init(_ name: [UInt8], isFolder: Bool) {
    current = name
    base = name
    self.isFolder = isFolder
  }

  var isNumbered: Bool { number > 0 }

  /// Moves on from a name that `error` refused. Rethrows an error that another name would not cure.
  mutating func advance(after error: SystemError) throws(SystemError) {
    if error.isAlreadyThere, advanceNumber() { return }
    guard error.isForbiddenName, simplifications < 2 else { throw error }
    simplifications += 1
    base = Self.plain(base, asciiOnly: simplifications == 2)
    current = fitted
  }

  /// Moves on from a name that is taken. Returns false when the numbers have run out.
  mutating func advanceNumber() -> Bool {
    guard number < EngineLimits.nameAttempts else { return false }
    number += 1
    current = fitted
    return true
  }

  private var fitted: [UInt8] {
    // Encrypting file systems allow only about 143 bytes.
    let limit: Int = simplifications == 2 ? 120 : ResourceLimits.nameLength
    let suffix: [UInt8] = (isNumbered ? Array(" (\(number))".utf8) : []) + base[extensionStart...]
    var end: Int = min(extensionStart, limit - suffix.count)
    // A cut must not land inside a character.
    while end > 1, end < extensionStart, UTF8.isContinuation(base[end]) { end -= 1 }
    return base[..<end] + suffix
  }

  /// Where `.pdf` or `.tar.gz` begins. A folder or a name like `.bashrc` has no extension.
  private var extensionStart: Int {
    let longest: Int = 16
    guard !isFolder, let dot = base.lastIndex(of: UInt8(ascii: ".")), dot > 0, base.count - dot <= longest,
      !base[dot...].contains(UInt8(ascii: " "))
    else { return base.count }
    return dot > 4 && base[dot - 4..<dot].elementsEqual(".tar".utf8) ? dot - 4 : dot
  }

  /// Without what FAT, exFAT, NTFS and SMB refuse.
  private static func plain(_ name: [UInt8], asciiOnly: Bool) -> [UInt8] {
    let keepsHighBytes: Bool = !asciiOnly && String(validating: name, as: UTF8.self) != nil
    let filler: UInt8 = UInt8(ascii: "_")
    var plain: [UInt8] = name.map { byte in
      byte < 0x20 || "\"*:<>?\\|".utf8.contains(byte) || (byte >= 0x7F && !keepsHighBytes) ? filler : byte
    }
    if let last = plain.last, ". ".utf8.contains(last) { plain[plain.count - 1] = filler }
    return plain
  }
}
