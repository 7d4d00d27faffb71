import FerryTestSupport
import NearbyPlatform
import NearbyWire
import Testing

@testable import FerryHome
@testable import FerryKit

struct ArrivalHookTests {
  /// As on a full disk.
  @Test func jobsThatCouldNotBeStoredStillRunAFewAtATime() async throws {
    let folder = try Scratch()
    let state = try Scratch()
    let warnings = Watched<[String]>([])
    var settings = Settings(home: state.localPath(), name: "me")
    settings.onReceive = """
      cd '\(folder.path)'; touch "$FERRY_PATH"; until [ -e go ]; do sleep 0.05; done; [ "$FERRY_PATH" != item-7 ]
      """
    let hook = ArrivalHook(in: try await Home(settings)) { warning in warnings.update { $0.append(warning) } }
    let sender = Device(id: try newDeviceID(), name: "x")
    let paths: [LocalPath] = (1...9).map { LocalPath("item-\($0)") }
    hook.jobs.addUnstored(HookJob.all(for: paths, from: sender, files: FileList()))
    hook.wake()
    try await alongside(hook.run) {
      try await waitUntil("the first commands") { folder.list().count >= KitLimits.concurrentHooks }
      #expect(folder.list() == (1...KitLimits.concurrentHooks).map { "item-\($0)" })
      try folder.write("go", "")
      try await hook.finish()
    }
    #expect(folder.list().count == 10)
    #expect(warnings.value.count == 1 && warnings.value.allSatisfy { $0.contains("item-7") })
  }
}
