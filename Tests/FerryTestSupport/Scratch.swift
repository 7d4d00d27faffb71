import Foundation
import NearbyPlatform

/// A folder for one test, removed with everything in it when the last reference goes.
package final class Scratch: Sendable {
  package let path: String
  private let isMounted: Bool

  /// With `capacity`, the folder is a file system of that many bytes, which needs the lab.
  package init(capacity: Int? = nil) throws {
    var template: [CChar] = Array(
      (NSTemporaryDirectory() as NSString).appendingPathComponent("ferry-XXXXXX").utf8CString)
    guard
      let path = template.withUnsafeMutableBufferPointer({
        $0.baseAddress.flatMap(mkdtemp).map { String(cString: $0) }
      })
    else { throw SystemError(errno, "make a scratch folder") }
    self.path = path
    isMounted = capacity != nil
    guard let capacity else { return }
    try requireLab()
    try TestProcess.complete(["mount", "-t", "tmpfs", "-o", "size=\(capacity)", "scratch", path])
  }

  deinit {
    if isMounted { _ = try? TestProcess.complete(["umount", "--lazy", path]) }
    _ = try? TestProcess.complete(["rm", "-rf", path])
  }

  /// The absolute form of a path in this folder.
  package subscript(relative: String) -> String { "\(path)/\(relative)" }

  package func localPath(_ relative: String = "") -> LocalPath {
    LocalPath(relative.isEmpty ? path : self[relative])
  }

  /// Makes a folder and its parents. Returns its absolute path.
  @discardableResult
  package func makeFolder(_ relative: String) throws -> String {
    try FileManager.default.createDirectory(atPath: self[relative], withIntermediateDirectories: true)
    return self[relative]
  }

  /// Writes a file in place, making its parents. Returns its absolute path.
  @discardableResult
  package func write(_ relative: String, _ bytes: [UInt8]) throws -> String {
    try makeFolder(relative.split(separator: "/").dropLast().joined(separator: "/"))
    try Data(bytes).write(to: URL(filePath: self[relative]))
    return self[relative]
  }

  @discardableResult
  package func write(_ relative: String, _ text: String) throws -> String {
    try write(relative, Array(text.utf8))
  }

  @discardableResult
  package func write(_ relative: String, randomBytes count: Int, seed: UInt64 = 1) throws -> String {
    var generator = SeededGenerator(seed: seed)
    return try write(relative, generator.bytes(count))
  }

  package func read(_ relative: String) throws -> [UInt8] {
    Array(try Data(contentsOf: URL(filePath: self[relative])))
  }

  package func text(_ relative: String) throws -> String {
    String(decoding: try read(relative), as: UTF8.self)
  }

  /// True for a dangling link too.
  package func exists(_ relative: String) -> Bool {
    var status: stat = stat()
    return lstat(self[relative], &status) == 0
  }

  /// The sorted names in a folder, without the inbox's staging folder. Empty when it is missing.
  package func list(_ relative: String = "") -> [String] {
    ((try? FileManager.default.contentsOfDirectory(atPath: self[relative])) ?? []).filter { $0 != ".ferry" }
      .sorted()
  }
}

/// How two files or trees differ in names, kinds, contents or link targets. Empty when they do not.
package func differences(between first: String, and second: String) async throws -> String {
  let result: TestProcess.Outcome = try await TestProcess(
    ["diff", "--recursive", "--brief", "--no-dereference", "--exclude=.ferry", first, second]
  ).finish()
  return result.status == 0 ? "" : result.description
}

/// The checkout that these tests were built from.
package let repositoryRoot: String = "/" + #filePath.split(separator: "/").dropLast(3).joined(separator: "/")
