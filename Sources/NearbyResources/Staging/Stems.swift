import NearbyPlatform
import NearbyWire

/// The files that one transfer brings to one folder, grouped by stem: `IMG_1.CR3`, `IMG_1.JPG`, `IMG_1.CR3.xmp`.
///
/// Programs pair such files by name, so `Placement` gives them all one number, which is chosen when the first moves.
final class Stems {
  struct Member {
    let name: [UInt8]
    let size: Int64
    let modified: FileTime?
    /// Its place in the offer's manifest. An upload has none.
    var index: Int?
  }

  /// The files of one stem, if there are several.
  final class Family {
    fileprivate(set) var members: [Member] = []
    fileprivate let stemLength: Int
    /// Nil until it is chosen.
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

  func family(of name: [UInt8]) -> Family? { families[name] }

  /// The number under which `folder` has copies of some members and no other files, or else the first that is
  /// free for all. `isCopy` is given a member, and the name and status of what the folder has.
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
      // The transfer's own `IMG_1 (1).CR3` may be still to come.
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

  /// A name without its extension. A sidecar that is named for a whole offered name has that file's stem.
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

  /// Whether `status` may be that of this file, where its bytes are not at hand.
  func resembles(_ status: FileStatus) -> Bool {
    status.size == size && modified?.isKept(as: status.modified) == true
  }
}
