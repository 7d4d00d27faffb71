import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// The sequence of names to try when an entry is created or moved into a folder.
///
/// It starts with the entry's own name. A name that the file system forbids is simplified, and a name that is
/// taken gets a number, as in `name (1).ext`. Staging and placement try `current`, and call `advance` after
/// each failure.
package struct NameCandidates {
  /// The names that Windows reserves for devices, whatever extension follows them.
  private static let reserved = Set<[UInt8]>(
    (["CON", "PRN", "AUX", "NUL"] + (0...9).flatMap { ["COM\($0)", "LPT\($0)"] }).map { Array($0.utf8) })

  /// The name to try next.
  private(set) var current: [UInt8]
  /// The name without a number, after any simplification.
  private var base: [UInt8]
  /// The length in bytes of the extension, before which the number is inserted.
  private let extensionLength: Int
  private var number: Int = 0
  /// How far the name has been simplified: 0 is not at all, 1 is without the characters that Windows forbids,
  /// and 2 is also short and only ASCII.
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

  /// Returns `name`, shortened to the length that a Linux file system allows. A shortened name includes a
  /// digest, so that names which differ only in the removed part stay distinct.
  package static func shortened(_ name: [UInt8], isFolder: Bool) -> [UInt8] {
    guard name.count > ResourceLimits.nameLength else { return name }
    return Self(name, isFolder: isFolder).fitted(
      marked: "~" + hexadecimal(contentDigest(name).bigEndianBytes[..<4]))
  }

  /// Returns a hash of a name or path that ignores case, Unicode normalisation, and trailing dots and spaces.
  /// Two names that some file system treats as the same name have the same hash.
  static func folded(_ name: [UInt8]) -> Int {
    let trailingCount: Int = name.reversed().prefix(while: ". ".utf8.contains).count
    var hasher = Hasher()
    hasher.combine(String(decoding: name.dropLast(trailingCount), as: UTF8.self).uppercased())
    return hasher.finalize()
  }

  var isNumbered: Bool { number > 0 }

  /// Chooses the next name after using `current` in `folder` failed with `error`. Rethrows the error if
  /// another name would not help.
  mutating func advance(after error: SystemError, in folder: Directory) throws(SystemError) {
    if error.isAlreadyThere, advanceNumber() {
      if number == EngineLimits.namesTriedInTurn { skipToLastTaken(in: folder) }
      return
    }
    // exfat-fuse reports a name that it cannot store as a missing file.
    guard error.isForbiddenName || error.isAbsent else { throw error }
    let refused: [UInt8] = current
    while current == refused {
      guard simplifications < 2 else { throw error }
      simplifications += 1
      base = Self.plain(base, asciiOnly: simplifications == 2)
      current = name(numbered: number)
    }
  }

  /// Advances to the next numbered name. Returns false if the numbers have run out.
  mutating func advanceNumber() -> Bool {
    guard number < EngineLimits.nameAttempts else { return false }
    number += 1
    current = name(numbered: number)
    return true
  }

  /// Returns the entries of `folder` that have this name or a numbered version of it. The search continues
  /// past short gaps in the numbers, which deleted files leave.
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

  /// Advances to the end of a run of taken numbers by binary search, so that the thousandth copy of a name
  /// costs about as much as the tenth.
  private mutating func skipToLastTaken(in folder: Directory) {
    var free: Int?
    while number + 1 != free {
      let probe: Int = if let free { (number + free) / 2 } else { number * 2 }
      if probe < EngineLimits.nameAttempts, (try? folder.status(of: name(numbered: probe))) != nil {
        number = probe
      } else {
        free = probe
      }
    }
    current = name(numbered: number)
  }

  private func name(numbered number: Int) -> [UInt8] { fitted(marked: number > 0 ? " (\(number))" : "") }

  /// Returns the name with `mark` inserted before the extension, and with the stem shortened to fit the
  /// length limit.
  private func fitted(marked mark: String) -> [UInt8] {
    // Encrypting file systems allow only about 143 bytes in a name, so the last simplification also shortens
    // it.
    let limit: Int = simplifications == 2 ? 120 : ResourceLimits.nameLength
    let extensionStart: Int = base.count - extensionLength
    let suffix: [UInt8] = Array(mark.utf8) + base[extensionStart...]
    var end: Int = min(extensionStart, limit - suffix.count)
    // The stem must not be cut in the middle of a UTF-8 character.
    while end > 1, end < extensionStart, UTF8.isContinuation(base[end]) { end -= 1 }
    return base[..<end] + suffix
  }

  /// Returns the length in bytes of an extension such as `.pdf` or `.tar.gz`. The result is 0 for a name like
  /// `.bashrc`.
  static func extensionLength(ofFile name: [UInt8]) -> Int {
    let longest: Int = 16
    guard let dot = name.lastIndex(of: UInt8(ascii: ".")), dot > 0, name.count - dot <= longest,
      !name[dot...].contains(UInt8(ascii: " "))
    else { return 0 }
    let followsTar: Bool = dot > 4 && name[dot - 4..<dot].elementsEqual(".tar".utf8)
    return name.count - (followsTar ? dot - 4 : dot)
  }

  /// Returns `name` with an underscore for each character that FAT, exFAT, NTFS or SMB refuses. If
  /// `asciiOnly` is true or the name is not UTF-8, each non-ASCII byte is replaced too. A reserved name such
  /// as `CON` gains an underscore.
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
  /// Returns the status of the entry `name`, or nil if it does not exist or the file system forbids such a
  /// name.
  func statusUnlessForbidden(of name: [UInt8]) throws -> FileStatus? {
    do {
      return try status(of: name)
    } catch  where error.isForbiddenName {
      return nil
    }
  }
}
