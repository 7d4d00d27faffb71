import FerryHome
import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources
import NearbyWire

/// The files and folders that were given to `ferry send`, with the options for scanning them.
///
/// `AttendedSend` keeps the source in order to scan it again after a change. A new name is allowed only for a
/// single path.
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

  /// A digest of the resolved paths and the name, which is the same from any working directory. A repeated
  /// command finds its earlier record by this key.
  var key: String { Self.key(of: paths, name: Array((name ?? "").utf8)) }

  static func key(of paths: [LocalPath], name: [UInt8]) -> String {
    let absolute: [[UInt8]] = paths.map { ((try? $0.resolved()) ?? $0).bytes + [0] + $0.name }
    return String(contentDigest(Array((absolute + [name]).joined(separator: [0]))), radix: 16)
  }

  /// Scans the paths. `earlier` is a previous scan that changed while it was sent, and causes files that keep
  /// changing to be left out.
  func scan(after earlier: Resource? = nil) async throws -> Resource {
    try await (paths.count == 1 ? Resource.file(at: paths[0], named: name) : Resource.files(at: paths))
      .scanned(with: options, after: earlier?.tree)
  }
}

extension FolderOptions {
  /// Throws if the options ask for an arrangement other than merging and the device is not a Ferry device.
  func check(for destination: Destination) throws(FerryError) {
    guard arrangement != .merge, !destination.device.id.abilities.arrangesFolders else { return }
    throw FerryError(
      .refused,
      "nothing was sent: --\(arrangement.rawValue) needs Ferry on \(destination.label), which is not a Ferry device."
    )
  }

  /// Returns advice about `--update` and `--separate` if a plain send made the receiver create numbered
  /// copies.
  func advice(after receipt: Receipt, from device: Device) -> String? {
    guard arrangement == .merge, device.id.abilities.arrangesFolders,
      receipt.renamed.contains(where: { matchesAnyGlob($0.newName.bytes, ["* ([0-9]*)*"]) })
    else { return nil }
    return "\(device.label) has kept the old beside the new. To replace the old, send with --update; "
      + "to keep each version whole, with --separate."
  }
}
