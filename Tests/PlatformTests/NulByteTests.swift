import FerryTestSupport
import Glibc
import NearbyPlatform
import Testing

/// A C string ends at a NUL, so a path with one would name another file.
@Suite struct NulByteTests {
  @Test func aPathWithANulIsRefusedAndTouchesNothing() throws {
    let folder = try Scratch()
    try folder.write("key", "secret")
    let attempts: [() throws -> Void] = [
      { _ = try Input.file(at: folder.localPath("key\0.old")) },
      { _ = try KeyFile.read(at: folder.localPath("key\0.old")) },
      { try KeyFile.create(at: folder.localPath("new\0.pem"), contents: [1]) },
      { try KeyFile.create(at: folder.localPath("new\0folder/key"), contents: [1]) },
      { _ = try ChildProcess(["touch", folder["new\0.txt"]]).wait() },
    ]
    for attempt in attempts {
      let error = #expect(throws: SystemError.self) { try attempt() }
      #expect(error?.code == EINVAL)
    }
    #expect(folder.list() == ["key"])
  }
}
