import FerryTestSupport
import Foundation
import Testing

struct DocumentationTests {
  private func text(_ path: String) throws -> String {
    try String(contentsOfFile: "\(repositoryRoot)/\(path)", encoding: .utf8)
  }

  @Test(arguments: ["README.md", "docs/library.md"])
  func theFirstExampleIsTheOneThatIsCompiled(page: String) throws {
    #expect(try text(page).contains("```swift\n\(try text("Examples/Hello/main.swift"))```"))
  }
}
