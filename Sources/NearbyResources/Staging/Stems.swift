import NearbyPlatform
import NearbyWire

/// The files that one transfer brings to one folder, grouped by stem, as `IMG_1.CR3`, `IMG_1.JPG` and
/// `IMG_1.CR3.xmp` are.
///
/// Programs pair such files by name, so after a name conflict they must all get the same number. `Numbering`
/// chooses the number when the first of the files moves.
final class Stems {
  /// The name, size and time of one offered file.
  struct Member {
    let name: [UInt8]
    let size: Int64
    let modified: FileTime?
    /// The file's index in the offer's manifest, or nil for an upload.
    var index: Int?
  }

  /// Two or more offered files in one folder whose names differ only in their extensions.
  final class Family {
    fileprivate(set) var members: [Member] = []
    fileprivate let stemLength: Int
    /// The number that all members get in their names, where 0 means no number. It is nil until it is chosen.
    var number: Int?

    fileprivate init(stemLength: Int) { self.stemLength = stemLength }

    func names(for name: [UInt8], startingAt number: Int) -> NameCandidates {
      NameCandidates(name, extensionLength: name.count - stemLength, startingAt: number)
    }
  }

  private let offered: Set<[UInt8]>
  private var families: [[UInt8]: Family] = [:]

  init(_ files: [Member]) {
    offered = Set(files.map(\.name))
    var seen: Set<[UInt8]> = []
    let byStem = Dictionary(grouping: files.filter { seen.insert($0.name).inserted }) { stem(of: $0.name) }
    for (stem, members) in byStem where members.count > 1 {
      let family = Family(stemLength: stem.count)
      family.members = members
      for member in members { families[member.name] = family }
    }
  }

  convenience init(_ indices: [Int], of manifest: Manifest) {
    self.init(indices.filter { manifest[$0].kind != .folder }.map { Member($0, of: manifest) })
  }

  /// Returns the offered files that have the same stem as `name`, including itself. Returns nil if `name` is
  /// not offered or no other file has that stem.
  func family(of name: [UInt8]) -> Family? { families[name] }

  /// Returns the number for the names of `family` in `folder`. It prefers a number whose taken names all hold
  /// copies of the members, and otherwise returns the first number that is free for every member.
  ///
  /// `isCopy` is called with a member, and with the name and status of the existing entry to compare it with.
  func fittingNumber(
    for family: Family, in folder: Directory, isCopy: (Member, [UInt8], FileStatus) throws -> Bool
  ) throws -> Int {
    var firstFree: Int?
    var lastTaken: Int = 0
    for number in 0..<EngineLimits.nameAttempts {
      let names: [[UInt8]] = family.members.map { family.names(for: $0.name, startingAt: number).current }
      let taken: [(Member, [UInt8], FileStatus)] = try zip(family.members, names).compactMap { member, name in
        try folder.statusUnlessForbidden(of: name).map { (member, name, $0) }
      }
      // The transfer may itself bring a file such as `IMG_1 (1).CR3`, whose name must stay free.
      let isOffered: Bool = number > 0 && names.contains(where: offered.contains)
      if !taken.isEmpty {
        if try !isOffered && taken.allSatisfy(isCopy) { return number }
        lastTaken = number
      } else if !isOffered {
        firstFree = firstFree ?? number
      }
      if let firstFree, firstFree == 0 || number > lastTaken + EngineLimits.versionGap { return firstFree }
    }
    return 0
  }

  /// Returns `name` without its extension. A sidecar file such as `IMG_1.CR3.xmp` gets the stem of
  /// `IMG_1.CR3` if that file is offered too.
  private func stem(of name: [UInt8]) -> [UInt8] {
    let stem: [UInt8] = name.dropLast(NameCandidates.extensionLength(ofFile: name))
    return offered.contains(stem) ? stem.dropLast(NameCandidates.extensionLength(ofFile: stem)) : stem
  }
}

extension Stems.Member {
  init(_ index: Int, of manifest: Manifest) {
    self.init(
      name: manifest.name(of: index), size: manifest[index].size, modified: manifest[index].modified,
      index: index)
  }

  /// Returns whether `status` has this file's size and modification time. It serves where the bytes cannot be
  /// compared.
  func resembles(_ status: FileStatus) -> Bool {
    status.size == size && modified?.isKept(as: status.modified) == true
  }
}
