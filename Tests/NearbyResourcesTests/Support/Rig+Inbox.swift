import NearbyPlatform
import NearbyWire

@testable import NearbyResources

extension Rig {
  /// Sends the source as it is now, as a new transfer.
  func sendAnew(over link: MemoryLink = MemoryLink(), disk: (any FileObserver)? = nil) async throws -> Attempt
  {
    let roots = try Directory(at: source).names().map {
      SourceRoot(path: source.appending($0), followsSymlink: false)
    }
    var resource = Resource(try SourceTree(scanning: roots, options: folderOptions))
    resource.id = ResourceID()
    return try await attempt(resource, over: link, disk: disk)
  }

  /// Stores the offered files as one batch of uploads, in the order of their paths.
  @discardableResult
  func uploadAll() async throws -> [Arrival] {
    let files = try offered.items.filter { $0.value != .folder }.sorted {
      $0.key.description < $1.key.description
    }
    .map { (path: try RelativePath($0.key.bytes), bytes: $0.value.bytes) }
    let series = try FileSeries(bytes: 0, name: "uploads", into: try await inbox())
    series.expect(files.map { ($0.path, Int64($0.bytes.count), nil) })
    return try files.map { path, bytes in
      let file = try series.stageFile(at: path, modified: nil)
      try bytes.withUnsafeBytes(file.append)
      return try file.commit(options: options)
    }
  }

  func renameInSource(_ old: String, to new: String) throws {
    let from = source.appending(old)
    let to = source.appending(new)
    try Directory(at: from.parent).rename(from.name, to: to.name, in: try Directory(at: to.parent))
  }
}

extension [DeliveryReport.Displacement] {
  var places: [String] { map { "\(printable($0.place)) \($0.count)" } }
}
