import FerryHome
import NearbyPlatform
import NearbyPlatformStorage

/// The open outbox directory, which can list its items.
///
/// `OutboxWatcher` opens the folder and shares it with the inspecting and archiving code. A watched folder
/// holds a lock while it is open, so that only one command watches each outbox. All methods block.
struct OutboxFolder: Sendable {
  /// The content of the outbox and its `@NAME` folders.
  struct Listing: Sendable {
    var items: [(path: OutboxPath, status: FileStatus)] = []
    /// The names of the `@NAME` folders.
    var deviceFolders: [[UInt8]] = []
    /// The error message for each `@NAME` folder that could not be listed.
    var unread: [[UInt8]: String] = [:]
    /// The folders that contain hidden folders of a `CrossDiskMove`.
    var crossed: [Directory] = []
  }

  let root: Directory
  /// Whether the outbox is on a network or FUSE file system, where changes and writers can go undetected.
  let isRemote: Bool
  private let rules: OutboxRules

  /// Opens and locks the outbox. If `previous` is still the folder at that path, it is reused together with
  /// its lock. The folder differs if the user has deleted and recreated the outbox.
  init(_ anchor: AnchoredFolder, rules: OutboxRules, previous: OutboxFolder? = nil) throws {
    let found: Directory = try anchor.open()
    if let previous, (try? previous.root.status())?.isSameFile(as: try found.status()) == true {
      self = previous
      return
    }
    try found.checkWritable()
    guard found.tryLock() else {
      throw FerryError(
        .failed, "another ferry is already watching \"\(anchor.path)\". Stop it, or choose another outbox.")
    }
    root = found
    isRemote = found.isRemote
    self.rules = rules
  }

  /// Opens the outbox without locking it, for a command that only lists the items.
  init(lookingAt path: LocalPath, rules: OutboxRules) throws {
    root = try Directory(at: path)
    isRemote = root.isRemote
    self.rules = rules
  }

  /// Returns whether a name belongs to one of Ferry's own folders, which are never items: `.ferry` and the
  /// hidden folders of a `CrossDiskMove`.
  static func isOwn(_ name: [UInt8]) -> Bool {
    name.starts(with: ".ferry".utf8) && (name.count == 6 || CrossDiskMove.token(in: name) != nil)
  }

  /// Returns whether a path is an `@NAME` folder. Ignored names do not count, because NAS devices create
  /// folders such as `@eaDir`.
  func isDeviceFolder(_ path: OutboxPath, _ status: FileStatus) -> Bool {
    path.folder == nil && status.kind == .directory && path.name.count > 1
      && path.name[0] == UInt8(ascii: "@")
      && !matchesAnyGlob(path.name, rules.ignore)
  }

  func list() throws -> Listing {
    var listing = Listing()
    try add(root, named: nil, to: &listing)
    for name in listing.deviceFolders {
      do {
        try add(try root.openDirectory(name), named: name, to: &listing)
      } catch {
        listing.unread[name] = "\(error)"
      }
    }
    return listing
  }

  private func add(_ folder: Directory, named folderName: [UInt8]?, to listing: inout Listing) throws {
    let names: [[UInt8]] = try folder.names()
    if names.contains(where: { CrossDiskMove.token(in: $0) != nil }) { listing.crossed.append(folder) }
    for name in names where !Self.isOwn(name) {
      guard let status = try folder.status(of: name) else { continue }
      let path = OutboxPath(folder: folderName, name: name)
      if isDeviceFolder(path, status) {
        listing.deviceFolders.append(name)
      } else {
        listing.items.append((path, status))
      }
    }
  }
}
