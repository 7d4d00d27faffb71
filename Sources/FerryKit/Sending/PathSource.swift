import FerryHome
import NearbyPlatform
import NearbyResources

/// Files and folders named on the command line.
struct PathSource: Sendable {
  private let paths: [LocalPath]
  private let name: String?

  init(_ paths: [LocalPath], name: String?) throws(FerryError) {
    guard name == nil || paths.count == 1 else {
      throw FerryError(.usage, "--as names one file or folder, but \(paths.count) were given.")
    }
    self.paths = paths
    self.name = name
  }

  /// The same for the same paths and name, from whatever folder the command is run.
  var key: String {
    let absolute: [[UInt8]] = paths.map { ((try? $0.resolved()) ?? $0).bytes + [0] + $0.name }
    return String(
      contentDigest(Array((absolute + [Array((name ?? "").utf8)]).joined(separator: [0]))), radix: 16)
  }

  /// After `earlier` changed while it was sent, the files that will not hold still are left out.
  func scan(after earlier: Resource? = nil) async throws -> Resource {
    var resource: Resource = try await
      (paths.count == 1 ? Resource.file(at: paths[0], named: name) : Resource.files(at: paths))
      .scanned(after: earlier?.tree)
    resource.id = earlier?.id ?? resource.id
    return resource
  }
}
