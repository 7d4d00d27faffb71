import NearbyPlatform
import NearbyWire

/// Decides what an update does with strays, which are the entries that the inbox has and the offer lacks.
///
/// A stray stays if the sender's exclude rules match it, and otherwise moves to `Replaced`. `Fetcher` asks
/// the sender once, and `UpdateSurvey` and `FolderUpdate` read the answers.
struct Strays: Sendable {
  /// Whether a stray stays in place or moves to `Replaced`.
  enum Fate {
    case stays, leaves
    /// The stray is a folder that contains an excluded entry. The folder and that entry stay, and its other
    /// contents leave.
    case isThinned
  }

  /// The fate of each stray, by its path in the inbox. It is nil if the sender has no exclude rules.
  private var fates: [[UInt8]: Fate]?

  /// Creates the value for a sender without exclude rules, for which every entry that the offer lacks moves
  /// to `Replaced`.
  init() {}

  /// Finds the strays and asks the sender which are excluded, one folder level at a time, so that no excluded
  /// folder is entered. The call blocks. It reads the channel itself, so it must come before the first
  /// request.
  init(askingAbout offer: OfferConversation, in area: StagingArea) async throws {
    var fates: [[UInt8]: Fate] = [:]
    let manifest: Manifest = offer.manifest
    let rule = try MergeRule(area)
    var level: [Stray] = []
    for root in manifest.roots {
      try Self.find(at: root, of: manifest, in: area.inbox, adding: &level)
    }
    while !level.isEmpty {
      var next: [Stray] = []
      for page in Stray.pages(of: level) {
        for (stray, isExcluded) in zip(page, try await Self.ask(about: page, in: offer)) {
          let names: [[UInt8]] = stray.path.components
          fates[stray.path.bytes] = isExcluded ? .stays : .leaves
          if isExcluded {
            for depth in 1..<names.count {
              let above = Array(names[..<depth].joined(separator: "/".utf8))
              if fates[above] == .leaves { fates[above] = .isThinned }
            }
          } else if stray.isFolder, let folder = try? names.reduce(area.inbox, { try $0.openDirectory($1) }),
            (try? folder.status().device) == rule.device
          {
            next += Self.strays(in: folder, at: stray.path.bytes, besides: [])
          }
        }
      }
      level = next
    }
    self.fates = fates
  }

  /// Returns what happens to the inbox's entry at `path`, which the offer lacks. Without exclude rules it
  /// always moves to `Replaced`. An entry that appeared after the sender was asked might be excluded, so it
  /// stays until the next update.
  func fate(of path: [UInt8]) -> Fate {
    guard let fates else { return .leaves }
    return fates[path] ?? .stays
  }

  /// Adds to `found` the entries that the offer lacks, from the inbox's copy of the folder at `index` and of
  /// its offered subfolders.
  private static func find(
    at index: Int, of manifest: Manifest, in parent: Directory, adding found: inout [Stray]
  ) throws {
    guard manifest[index].kind == .folder, let folder = try? parent.openDirectory(manifest.name(of: index))
    else { return }
    try Task.checkCancellation()
    let children: [Int] = manifest.children(of: index)
    found += strays(in: folder, at: manifest.path(of: index), besides: Set(children.map(manifest.name)))
    for child in children { try find(at: child, of: manifest, in: folder, adding: &found) }
  }

  private static func strays(in folder: Directory, at path: [UInt8], besides offered: Set<[UInt8]>) -> [Stray]
  {
    ((try? folder.names()) ?? []).filter { !offered.contains($0) }.compactMap { name in
      guard let status = try? folder.status(of: name), let path = try? RelativePath(path + "/".utf8 + name)
      else { return nil }
      return Stray(path: path, isFolder: status.kind == .directory)
    }
  }

  /// Sends one `strays` message, and returns whether the sender excludes each stray in it.
  private static func ask(about page: [Stray], in offer: OfferConversation) async throws -> [Bool] {
    await offer.send(.strays(page))
    while true {
      let message: ResourceMessage = try await offer.channel.receive().message
      if case .excluded(let answers) = message, answers.count == page.count { return answers }
      guard try offer.handle(message) else { throw AnswerReader.unexpected }
    }
  }
}
