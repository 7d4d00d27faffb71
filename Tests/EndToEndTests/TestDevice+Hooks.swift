import FerryTestSupport
import Glibc

extension TestDevice {
  /// A hook that outlives its service keeps its list of files, until a service starts after the hook's end.
  func waitUntilAServiceRemovesTheHooksLists() async throws {
    try await waitUntil("the hooks' lists to go") {
      let service = try await serve(["receive", "--port", "0", "--on-receive", "true"])
      try await succeed(script: "ferry status")
      try await service.kill(SIGTERM)
      return home.list("state/hooks") == ["lock"]
    }
  }
}
