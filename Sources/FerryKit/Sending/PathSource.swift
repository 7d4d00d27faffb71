import FerryHome
import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources
import NearbyWire

/// Files and folders named on the command line.
struct PathSource: Sendable {
  private let paths: [LocalPath]
  private let name: String?
  let options: FolderOptions

  init(_ paths: [LocalPath], name: String?, options: FolderOptions) throws(FerryError) {
    guard name == nil || paths.count == 1 else {
      throw FerryError(.usage, "--as names one file or folder, but \(paths.count) were given.")
    }
    self.paths = paths
    self.name = name
    self.options = options
  }

  /// The same for the same paths and name, from whatever folder the command is run.
  var key: String { Self.key(of: paths, name: Array((name ?? "").utf8)) }

  static func key(of paths: [LocalPath], name: [UInt8]) -> String {
    let absolute: [[UInt8]] = paths.map { ((try? $0.resolved()) ?? $0).bytes + [0] + $0.name }
    return String(contentDigest(Array((absolute + [name]).joined(separator: [0]))), radix: 16)
  }

  /// After `earlier` changed while it was sent, the files that will not hold still are left out.
  func scan(after earlier: Resource? = nil) async throws -> Resource {
    try await (paths.count == 1 ? Resource.file(at: paths[0], named: name) : Resource.files(at: paths))
      .scanned(with: options, after: earlier?.tree)
  }
}

extension FolderOptions {
  /// Only Ferry's own protocol can ask for anything but a merge.
  func check(for destination: Destination) throws(FerryError) {
    guard arrangement != .merge, !destination.device.id.abilities.arrangesFolders else { return }
    throw FerryError(
      .refused,
      "nothing was sent: --\(arrangement.rawValue) needs Ferry on \(destination.label), which is not a Ferry device."
    )
  }

  /// What to tell a sender whose plain send has left numbered copies.
  func advice(after receipt: Receipt, from device: Device) -> String? {
    guard arrangement == .merge, device.id.abilities.arrangesFolders,
      receipt.renamed.contains(where: { matchesAnyGlob($0.newName.bytes, ["* ([0-9]*)*"]) })
    else { return nil }
    return "\(device.label) has kept the old beside the new. To replace the old, send with --update; "
      + "to keep each version whole, with --separate."
  }
}

extension Resource {
  /// What the user may expect to go, and will not.
  package var warnings: [String] {
    let named: [SourceTree.Excluded] = tree?.excluded.filter { $0.folder == nil } ?? []
    return worktreeWarnings
      + named.prefix(1).map {
        "left out \(transferLabel($0.name, itemCount: named.count)), as excluded or ignored."
      }
  }

  /// For each folder whose `.git` is only a file that points to a repository elsewhere.
  private var worktreeWarnings: [String] {
    guard let manifest = tree?.manifest else { return [] }
    return manifest.indices.filter {
      manifest.depth(of: $0) == 1 && manifest[$0].kind == .file
        && manifest.name(of: $0).elementsEqual(".git".utf8)
    }.map {
      "\"\(printable(manifest.path(of: $0)))\" only points to a repository elsewhere, as in a worktree or submodule. "
        + "The files go without their history; to send that too, send the main repository."
    }
  }
}
