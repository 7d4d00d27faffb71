import FerryHome
import NearbyPlatform
import NearbyResources
import NearbyWire

extension Resource {
  /// Warnings about content that the user may expect to be sent but that will not be sent.
  package var warnings: [String] {
    let named: [SourceTree.Excluded] = tree?.excluded.filter { $0.folder == nil } ?? []
    return worktreeWarnings
      + named.prefix(1).map {
        "left out \(transferLabel($0.name, itemCount: named.count)), as excluded or ignored."
      }
  }

  /// A warning for each top-level folder whose `.git` is only a file that points to a repository elsewhere.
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
