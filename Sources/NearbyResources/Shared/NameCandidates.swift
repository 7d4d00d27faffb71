import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// The names to try for an item: its own, a plainer one if that is forbidden, then `name (1).ext`, ….
package struct NameCandidates {
  /// Windows keeps these for devices, whatever extension follows.
  private static let reserved = Set<[UInt8]>(
    (["CON", "PRN", "AUX", "NUL"] + (0...9).flatMap { ["COM\($0)", "LPT\($0)"] }).map { Array($0.utf8) })

  private(set) var current: [UInt8]
  private var base: [UInt8]
  /// The number goes before this many last bytes.
  private let extensionLength: Int
  private var number: Int = 0
  private var simplifications: Int = 0

  init(_ name: [UInt8], isFolder: Bool) {
    self.init(name, extensionLength: isFolder ? 0 : Self.extensionLength(ofFile: name))
  }

  init(_ name: [UInt8], extensionLength: Int, startingAt number: Int = 0) {
    current = name
    base = name
    self.extensionLength = extensionLength
    self.number = number
    if number > 0 { current = self.name(numbered: number) }
  }

  /// `name`, cut to what a Linux file system holds. A digest keeps apart names that differ only in what is cut.
  package static func shortened(_ name: [UInt8], isFolder: Bool) -> [UInt8] {
    guard name.count > ResourceLimits.nameLength else { return name }
    return Self(name, isFolder: isFolder).fitted(
      marked: "~" + hexadecimal(contentDigest(name).bigEndianBytes[..<4]))
  }

  /// Equal for any two names or paths that some file system takes for one.
  static func folded(_ name: [UInt8]) -> Int {
    var hasher = Hasher()
    hasher.combine(
      String(decoding: name.dropLast(name.reversed().prefix(while: ". ".utf8.contains).count), as: UTF8.self)
        .uppercased())
    return hasher.finalize()
  }

  var isNumbered: Bool { number > 0 }

  /// Moves on from a name that `folder` refused. Rethrows an error that another name would not cure.
  mutating func advance(after error: SystemError, in folder: Directory) throws(SystemError) {
    if error.isAlreadyThere, advanceNumber() {
      if number == EngineLimits.namesTriedInTurn { skipToLastTaken(in: folder) }
      return
    }
    // exfat-fuse says that a name which it cannot hold does not exist.
    guard error.isForbiddenName || error.isAbsent else { throw error }
    let refused: [UInt8] = current
    while current == refused {
      guard simplifications < 2 else { throw error }
      simplifications += 1
      base = Self.plain(base, asciiOnly: simplifications == 2)
      current = name(numbered: number)
    }
  }

  /// Moves on from a name that is taken. Returns false when the numbers have run out.
  mutating func advanceNumber() -> Bool {
    guard number < EngineLimits.nameAttempts else { return false }
    number += 1
    current = name(numbered: number)
    return true
  }

  /// The versions of the name that `folder` has. The search passes over the gaps that deleted ones leave.
  func versions(in folder: Directory) throws -> [(name: [UInt8], status: FileStatus)] {
    var found: [(name: [UInt8], status: FileStatus)] = []
    var last: Int = number
    var probe: Int = 0
    while probe <= last + EngineLimits.versionGap {
      if let status = try folder.statusUnlessForbidden(of: name(numbered: probe)) {
        found.append((name(numbered: probe), status))
        last = max(last, probe)
      }
      probe += 1
    }
    return found
  }

  /// Finds the end of a run of taken numbers by halving, so that the thousandth costs about what the tenth did.
  private mutating func skipToLastTaken(in folder: Directory) {
    var free: Int?
    while number + 1 != free {
      let probe: Int = free.map { (number + $0) / 2 } ?? number * 2
      if probe < EngineLimits.nameAttempts, (try? folder.status(of: name(numbered: probe))) != nil {
        number = probe
      } else {
        free = probe
      }
    }
    current = name(numbered: number)
  }

  private func name(numbered number: Int) -> [UInt8] { fitted(marked: number > 0 ? " (\(number))" : "") }

  private func fitted(marked mark: String) -> [UInt8] {
    // Encrypting file systems allow only about 143 bytes.
    let limit: Int = simplifications == 2 ? 120 : ResourceLimits.nameLength
    let extensionStart: Int = base.count - extensionLength
    let suffix: [UInt8] = Array(mark.utf8) + base[extensionStart...]
    var end: Int = min(extensionStart, limit - suffix.count)
    // A cut must not land inside a character.
    while end > 1, end < extensionStart, UTF8.isContinuation(base[end]) { end -= 1 }
    return base[..<end] + suffix
  }

  /// The length of `.pdf` or `.tar.gz`. A name like `.bashrc` has no extension.
  static func extensionLength(ofFile name: [UInt8]) -> Int {
    let longest: Int = 16
    guard let dot = name.lastIndex(of: UInt8(ascii: ".")), dot > 0, name.count - dot <= longest,
      !name[dot...].contains(UInt8(ascii: " "))
    else { return 0 }
    return name.count - (dot > 4 && name[dot - 4..<dot].elementsEqual(".tar".utf8) ? dot - 4 : dot)
  }

  /// Without what FAT, exFAT, NTFS and SMB refuse.
  private static func plain(_ name: [UInt8], asciiOnly: Bool) -> [UInt8] {
    let keepsHighBytes: Bool = !asciiOnly && String(validating: name, as: UTF8.self) != nil
    let filler = UInt8(ascii: "_")
    var plain: [UInt8] = name.map { byte in
      byte < 0x20 || "\"*:<>?\\|".utf8.contains(byte) || (byte >= 0x7F && !keepsHighBytes) ? filler : byte
    }
    if let last = plain.last, ". ".utf8.contains(last) { plain[plain.count - 1] = filler }
    let stem = String(decoding: plain.prefix { !". ".utf8.contains($0) }, as: UTF8.self)
    if reserved.contains(Array(stem.uppercased().utf8)) { plain.insert(filler, at: stem.utf8.count) }
    return plain
  }
}

extension Directory {
  /// Nil too if this file system cannot hold such a name.
  func statusUnlessForbidden(of name: [UInt8]) throws -> FileStatus? {
    do { return try status(of: name) } catch  where error.isForbiddenName { return nil }
  }
}
